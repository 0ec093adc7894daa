"""What the pages call the service's own names, and the English sentences that it stores."""

from domain.messages import phrase

JUST_NOW = phrase("just now")

FIELDS = {
    "name": phrase("Name"),
    "description": phrase("Purpose"),
    "share": phrase("Share of runs"),
    "daily_budget": phrase("Most runs a day"),
    "url": phrase("Address"),
    "origin": phrase("Host"),
    "hours": phrase("Hours to switch over"),
    "actor": phrase("Who"),
    "since": phrase("First day"),
    "until": phrase("Last day"),
    "cases": phrase("Cases"),
    "protected": phrase("Protected"),
    "traffic_days": phrase("Runs from traffic"),
    "run_days": phrase("Runs executed here"),
    "evaluation_days": phrase("Answers in evaluations"),
    "types": phrase("Types of event"),
    "org_unit_id": phrase("Org unit"),
    "parent_id": phrase("Parent unit"),
    "subject": phrase("User name"),
    "role": phrase("Role"),
    "active": phrase("Active"),
    "issuer": phrase("Identity provider"),
    "id": phrase("Id"),
    "tokens": phrase("Access tokens"),
    "expires_at": phrase("Expires"),
    "format": phrase("Format"),
    "title": phrase("Title"),
    "content": phrase("Text"),
    "path": phrase("Folder"),
    "transport": phrase("Transport"),
    "needs": phrase("Needed capabilities"),
    "judge": phrase("Judge"),
    "expires_in_days": phrase("Days until it expires"),
    "capabilities": phrase("Capabilities"),
    "read_files": phrase("Read files"),
    "modify_files": phrase("Modify files"),
    "run_commands": phrase("Run commands"),
    "network": phrase("Use the network"),
    "skills": phrase("Skills"),
    "knowledge": phrase("Use stored knowledge"),
    "delegation": phrase("Delegate to other agents"),
    "constraints": phrase("Constraints"),
    "completion": phrase("Before finishing"),
    "prompt_override": phrase("Prompt override"),
    "system_prompt": phrase("Manual prompt"),
    "provider": phrase("Provider"),
    "model": phrase("Model"),
    "models": phrase("Models"),
    "temperature": phrase("Temperature"),
    "max_tokens": phrase("Longest answer, in tokens"),
    "reasoning_effort": phrase("Reasoning effort"),
    "max_turns": phrase("Most turns in a run"),
    "sandbox_profile": phrase("Sandbox profile"),
    "mcp_servers": phrase("MCP servers"),
    "tools": phrase("Tools"),
    "functions": phrase("Functions"),
    "variables": phrase("Variables"),
    "labels": phrase("Labels"),
    "input": phrase("Input"),
    "vars": phrase("Variables"),
    "expected": phrase("Expected answer"),
    "metadata": phrase("Metadata"),
    "must_contain": phrase("Must contain"),
    "must_not_contain": phrase("Must not contain"),
    "checks": phrase("Checks"),
    "rubrics": phrase("Rubrics"),
    "count": phrase("Number of cases"),
    "user": phrase("User"),
    "user.turns": phrase("What the user says next"),
    "user.goal": phrase("Or the user's goal"),
    "user.max_turns": phrase("Most messages towards that goal"),
    "mocks": phrase("Mocks"),
    "calls": phrase("Tool calls"),
    "calls.expect": phrase("Expected calls"),
    "calls.ordered": phrase("The calls must come in this order"),
    "calls.only": phrase("No calls beyond the expected ones"),
    "calls.never": phrase("Must never be called"),
    "critical": phrase("Critical"),
    "tags": phrase("Tags"),
    "version": phrase("Version"),
    "repeats": phrase("Repeats"),
    "problem": phrase("Problem"),
    "change": phrase("Change"),
    "effect": phrase("Expected effect"),
    "evidence": phrase("Evidence"),
    "text": phrase("Text"),
    "prompt": phrase("Prompt"),
    "reason": phrase("Reason"),
    "note": phrase("Note"),
    "workspace": phrase("Workspace"),
    "search": phrase("Words"),
    "good": phrase("Feedback"),
    "comment": phrase("Comment"),
    "broken": phrase("Rules"),
    "broken_rule": phrase("Broken rule"),
    "source": phrase("Source"),
    "status": phrase("Status"),
    "user_id": phrase("User id"),
    "session_id": phrase("Session id"),
    "trace_id": phrase("Trace id"),
    "budget": phrase("Most model calls"),
    "files": phrase("Starting files"),
    "trajectory.max_turns": phrase("Most turns"),
    "trajectory.max_tokens": phrase("Most tokens in all"),
    "trajectory.tools_used": phrase("Tools that it must use"),
    "trajectory.tools_not_used": phrase("Tools that it must not ask for"),
    "trajectory.no_denied_calls": phrase("No denied calls"),
    "trajectory.no_rework": phrase("No failing call repeated"),
    "verify.command": phrase("Verifying command"),
    "verify.exit_status": phrase("Its exit status"),
    "verify.files": phrase("Files for the command"),
    "kind": phrase("Type"),
    "rule": phrase("Rule"),
    "trajectory": phrase("Checks of the run"),
    "trajectory.verify": phrase("Verifying command"),
    "skipped_checks": phrase("Checks left out by the import"),
    "base": phrase("Base"),
    "candidate": phrase("Candidate"),
    "input_column": phrase("Column with the input"),
    "expected_column": phrase("Column with the expected answer"),
    "template": phrase("Or a template for the input"),
    "rubric": phrase("Rubric"),
    "sheet": phrase("Sheet"),
    "encoding": phrase("Encoding"),
}
FIELDS |= {f"trajectory.{name}": label for name, label in FIELDS.items() if name.startswith("verify.")}
CAPABILITIES = FIELDS | {"skills": phrase("Use skills")}
FIELDS |= {f"capabilities.{name}": label for name, label in CAPABILITIES.items()}

# Each state's label, and the CSS class of its badge.
STATES = {
    "running": (phrase("Running"), "busy"),
    "completed": (phrase("Completed"), "good"),
    "incomplete": (phrase("Incomplete"), "warn"),
    "failed": (phrase("Failed"), "bad"),
    "unfinished": (phrase("Failed to finish"), "bad"),
    "cancelled": (phrase("Cancelled"), ""),
    "turn_limit": (phrase("Out of turns"), "warn"),
    "passed": (phrase("Passed"), "good"),
    "error": (phrase("Error"), "warn"),
    "denied": (phrase("Denied"), "bad"),
    "unknown": (phrase("Outcome unknown"), "warn"),
    "ok": (phrase("Done"), "good"),
    "awaited": (phrase("No result yet"), "busy"),
    "not_made": (phrase("Not made"), ""),
    "pending": (phrase("Pending"), "info"),
    "applied": (phrase("Applied"), "good"),
    "rejected": (phrase("Rejected"), ""),
    "regressed": (phrase("Regressed"), "bad"),
    "improved": (phrase("Improved"), "good"),
    "mixed": (phrase("Mixed"), "bad"),
    "no_change": (phrase("No change found"), ""),
    "broken": (phrase("Broken"), "bad"),
    "fixed": (phrase("Fixed"), "good"),
    "drifted": (phrase("Drifted"), "warn"),
    "flaky": (phrase("Flaky"), ""),
    "unconfirmed": (phrase("Unconfirmed"), "warn"),
    "tested": (phrase("Tested"), "good"),
    "untested": (phrase("Untested"), "warn"),
    "harmful": (phrase("Harmful"), "bad"),
    "unmeasured": (phrase("Not measured"), ""),
    "stated": (phrase("From your words"), "good"),
    "inferred": (phrase("Inferred"), "info"),
    "needs_answer": (phrase("Needs your answer"), "warn"),
}

TERMS = {
    "reader": phrase("reader"),
    "writer": phrase("writer"),
    "operator": phrase("operator"),
    "admin": phrase("admin"),
    "human": phrase("Person"),
    "service": phrase("Service"),
    "restricted": phrase("Restricted"),
    "standard": phrase("Standard"),
    "privileged": phrase("Privileged"),
    "manual": phrase("Edited by hand"),
    "ai": phrase("Drafted by a model"),
    "builtin": phrase("From a template"),
    "proposal": phrase("From a proposal"),
    "restore": phrase("Restored"),
    "definition": phrase("Compiled from the definition"),
    "role": phrase("Compiled from the name and purpose"),
    "override": phrase("Prompt override"),
    "legacy": phrase("Manual prompt"),
    "protect": phrase("Protected"),
    "promote": phrase("Promoted"),
    "rollback": phrase("Rolled back"),
    "system": phrase("System prompt"),
    "skills": phrase("Skills"),
    "knowledge": phrase("Knowledge"),
    "notice": phrase("Notice"),
    "user": phrase("User"),
    "assistant": phrase("Agent"),
    "tool": phrase("Tool"),
    "traffic": phrase("Traffic"),
    "executed": phrase("Run here"),
    "no worker": phrase("No worker is running. This goes on as soon as one starts."),
    "memory": phrase("A command is waiting for memory that other commands hold."),
    "target": phrase("The command that calls the target is not running. Run it again to go on."),
    "rate limited": phrase("The provider is limiting the rate of calls. Nothing is lost by the wait."),
    "provider slow": phrase("The provider is slow, or busy with earlier calls."),
    "provider down": phrase("The provider does not answer. Calls are being tried again."),
}

EFFORTS = {
    "none": phrase("No reasoning"),
    "minimal": phrase("Minimal"),
    "low": phrase("Low"),
    "medium": phrase("Medium"),
    "high": phrase("High"),
    "xhigh": phrase("Very high"),
    "max": phrase("Maximum"),
}

# By what a verdict measured that differs today.
OUTDATED = {
    "base": phrase("The base has changed since."),
    "candidate": phrase("The candidate's model, settings or skills have changed since."),
    "agent": phrase("The agent has changed since."),
    "suite": phrase("The cases have changed since."),
    "judge": phrase("The judge has changed since."),
}

CHECKS = {
    "equals": phrase("equal"),
    "contains": phrase("contain"),
    "contains_any": phrase("contain any line of"),
    "starts_with": phrase("start with"),
    "regex": phrase("match the pattern"),
    "json": phrase("be valid JSON"),
    "max_words": phrase("keep to a word limit of"),
    "number": phrase("have as its last number"),
    "max_latency_ms": phrase("keep to a time limit, in ms, of"),
    "max_cost": phrase("keep to a cost limit of"),
    "judge": phrase("meet the rubric"),
    "reference": phrase("agree in meaning with"),
    "python": phrase("pass a Python function"),
}

CONDUCT = {
    "max_turns": phrase("answer within a turn limit of"),
    "max_tokens": phrase("keep to a token limit of"),
    "tools_used": phrase("use the tool"),
    "tools_not_used": phrase("do without the tool"),
    "no_denied_calls": phrase("make no denied call"),
    "no_rework": phrase("repeat no failing call"),
    "verify": phrase("pass the command"),
}

CALLS = {
    "expect": phrase("call"),
    "only": phrase("make no extra call of"),
    "never": phrase("never call"),
}

# By the kind of line in a conversation.
LINES = {
    "user": phrase("User"),
    "agent": phrase("Agent"),
    "call": phrase("Call"),
    "result": phrase("Result"),
    "error": phrase("Error"),
    "no mock": phrase("No mock"),
    "left out": phrase("Lines left out"),
}

PARAMETER_KINDS = {
    "text": phrase("Text"),
    "number": phrase("Number"),
    "integer": phrase("Whole number"),
    "boolean": phrase("True or false"),
    "texts": phrase("List of texts"),
    "other": phrase("Other"),
}
PARAMETER_NEEDS = {"required": phrase("Required"), "optional": phrase("Optional")}

# By a form's field: the words for its choices. For a list of rows, those of each cell that is a choice.
CHOICES = {"sandbox_profile": TERMS, "reasoning_effort": EFFORTS}
ROW_CHOICES = {
    "input": {0: TERMS},
    "functions": {1: PARAMETER_KINDS, 2: PARAMETER_NEEDS},
    "checks": {
        0: {"must": phrase("must"), "must_not": phrase("must not")},
        1: CHECKS,
        3: {"exact": phrase("in the same letter case"), "any": phrase("in any letter case")},
    },
}

# The API's sentences name its keys, which a form does not show. These take their place; `type` is a check's.
REWORDED = {
    "a case needs at least one of must_contain, must_not_contain, checks and calls": phrase(
        "a case needs an expected answer, a phrase, a check or an expected call"
    ),
    "an expected answer needs a check: reference, equals, contains or number": phrase(
        "an expected answer needs a check that compares the answer with it"
    ),
    'files and trajectory need kind: "trajectory"': phrase(
        "only a case of a whole run has files and checks of the run"
    ),
    "{type} needs a value, or a case with an expected answer": phrase(
        "“must {type}” needs a value, or a case with an expected answer"
    ),
    "number needs a value, or an expected answer that has a number": phrase(
        "a check of the last number needs a value, or an expected answer that has a number"
    ),
    "{type} needs a number as its value": phrase("“must {type}” needs a number"),
    "{type} needs text as its value": phrase("“must {type}” needs text"),
    "{type} cannot be below 0": phrase("“must {type}” needs a number that is not below 0"),
    "contains_any needs a list of texts as its value": phrase(
        "“must contain any line of” needs at least one line"
    ),
    "max_words needs a whole number above 0 as its value": phrase("a word limit is a whole number above 0"),
    "The token limit cut the answer off. Raise max_tokens.": phrase(
        "The token limit cut the answer off. Raise “Longest answer, in tokens”."
    ),
    "max_latency_ms cannot be checked: the answer came with no latency.": phrase(
        "The time limit cannot be checked: the answer came with no latency."
    ),
    "max_cost cannot be checked: the model has no price, or the answer came with no cost.": phrase(
        "The cost limit cannot be checked: the model has no price, or the answer came with no cost."
    ),
    "max_tokens cannot be checked: the provider reports no usage.": phrase(
        "The token limit cannot be checked: the provider reports no usage."
    ),
    "{name} is in both expect and never": phrase("{name} is expected, and must also never be called"),
    "{name} is in both tools_used and tools_not_used": phrase(
        "{name} must be used, and must also not be asked for"
    ),
    "tools_used cannot hold fetch_url: a trajectory case has no network": phrase(
        "the run cannot use fetch_url, as a case has no network"
    ),
    "give either user_id or text": phrase("give either the user's id or a text"),
    "give input_column or template, not both": phrase(
        "give the column with the input or a template, not both"
    ),
}

# By pydantic's type of error. The values come from the error's context.
VALIDATION = {
    "missing": phrase("fill this in"),
    "string_too_short": phrase("fill this in"),
    "string_too_long": phrase("the most characters allowed is {max_length}"),
    "too_short": phrase("the fewest items allowed is {min_length}"),
    "too_long": phrase("the most items allowed is {max_length}"),
    "string_pattern_mismatch": phrase("this holds characters that are not allowed here"),
    "greater_than_equal": phrase("the least allowed is {ge}"),
    "greater_than": phrase("this must be above {gt}"),
    "less_than_equal": phrase("the most allowed is {le}"),
    "literal_error": phrase("this is not one of the choices"),
    "extra_forbidden": phrase("this field is unknown, or cannot be set here"),
    **dict.fromkeys(["int_parsing", "int_type", "int_from_float"], phrase("give a whole number")),
    **dict.fromkeys(["float_parsing", "float_type", "finite_number"], phrase("give a number, such as 0.7")),
    **dict.fromkeys(["bool_parsing", "bool_type"], phrase("give true or false")),
    **dict.fromkeys(["dict_type", "model_type"], phrase("give an object with named fields")),
    **dict.fromkeys(
        ["url_parsing", "url_scheme"], phrase("give an address that begins with https:// or http://")
    ),
    "string_type": phrase("give text"),
    "list_type": phrase("give a list"),
}
