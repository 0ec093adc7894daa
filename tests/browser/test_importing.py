import os

from tests.browser.steps import follow, more, press, sees
from tests.stack import cases
from tests.unit.suites.test_imports import workbook


def test_a_workbook_is_fixed_merged_and_exported(visit, api, tmp_path):
    def save(answer, modified):
        file.write_bytes(
            workbook([["Question", "Expected answer"], ["Capital of Peru?", answer]], [["Ideas"]])
        )
        os.utime(file, (modified, modified))

    file, agent_id = tmp_path / "cases.xlsx", api.new_agent(cases(1, must_contain=["x" * 40_000]))
    tab = visit(f"/agents/{agent_id}/evaluation-suite/import")
    save("", 1e9)
    tab.get_by_label("File", exact=True).set_input_files(file)
    tab.get_by_text("Add to them").click()
    press(tab, "Import")
    sees(tab, "Row 2", "There is no expected answer")

    save("Lima", 1.1e9)
    press(tab, "Import")
    sees(tab, "The file has changed since you chose it.")
    tab.get_by_label("File", exact=True).set_input_files(file)
    press(tab, "Import")
    sees(tab, "1 case is imported.", "The sheet “Sheet2” was not read.", "The judge compares each answer")

    follow(tab, "See the cases")
    sees(tab, "2 cases")
    more(tab)
    follow(tab, "Excel")
    sees(tab, "does not fit in an xlsx cell")
    with tab.expect_download() as download:
        follow(tab, "CSV")
    assert download.value.suggested_filename == f"{agent_id}.csv"
    assert "Lima" in download.value.path().read_text(encoding="utf-8")
