"""A function in a process of its own."""

import json

from evaluable.targets import processes

CODE = """
import os, time

def answer(request):
    match request["do"]:
        case "hang": time.sleep(600)
        case "crash": os._exit(1)
        case "read": input()
        case "exhaust": next(iter([]))
    return request["do"]
"""


def test_every_call_ends_whatever_the_function_does(tmp_path):
    (tmp_path / "odd.py").write_text(CODE)
    with processes.started(f"{tmp_path}/odd:answer", None) as backend:

        def call(do):
            return backend({"body": json.dumps({"do": do})})

        assert call("hang").cancel()
        hanging, text = call("hang"), "Привет\n\u2028" * 50_000
        assert json.loads(call(text).result()["body"])["choices"][0]["message"]["content"] == text
        assert "EOFError" in call("read").result()["body"]
        assert "StopIteration" in call("exhaust").result()["body"]
        assert [each.result()["status"] for each in (call("crash"), hanging)] == [502, 502]
        assert "process has ended" in call("more").result()["body"]
