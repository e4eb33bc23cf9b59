"""Counts the test cases in meson's log, where a whole cmocka or pytest program is one test.

usage: tally.py TESTLOG_JSON SANITIZER_REPORTS_DIR
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

CMOCKA_START = re.compile(r"^\[ RUN +\] ", re.MULTILINE)
CMOCKA_VERDICT = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ")
PYTEST_SUMMARY = re.compile(r"^[= ]*(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s", re.MULTILINE)
PYTEST_SKIP = re.compile(r"^SKIPPED \[\d+\] (.*)", re.MULTILINE)

# What cmocka, pytest and meson call each outcome.
OUTCOMES = {
    **dict.fromkeys(["OK", "passed", "xpassed"], "passed"),
    **dict.fromkeys(["FAILED", "failed", "error", "errors"], "failed"),
    **dict.fromkeys(["SKIPPED", "SKIP", "skipped", "xfailed"], "skipped"),
}


def cmocka_cases(output: str) -> list[tuple[str, str]]:
    """Each case's name and outcome. One that started and has no verdict crashed."""
    cases = []
    for text in CMOCKA_START.split(output)[1:]:
        verdict = CMOCKA_VERDICT.search(text)
        cases.append((text.partition("\n")[0], OUTCOMES[verdict[1]] if verdict else "failed"))
    return cases


def count_cases(output: str, result: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    if summaries := PYTEST_SUMMARY.findall(output):
        for number, word in re.findall(r"(\d+) (\w+)", summaries[-1]):
            if word in OUTCOMES:
                counts[OUTCOMES[word]] += int(number)
    else:
        counts.update(outcome for _, outcome in cmocka_cases(output))
    # A program can also fail outside its cases, as with a leak or a timeout.
    outcome = OUTCOMES.get(result, "failed")
    if not counts or (outcome == "failed" and not counts["failed"]):
        counts[outcome] += 1
    return counts


def skipped_cases(output: str) -> list[str]:
    names = [name for name, outcome in cmocka_cases(output) if outcome == "skipped"]
    return names + PYTEST_SKIP.findall(output)


def main(log: Path, reports: Path) -> int:
    if not log.exists():
        sys.exit("No tests were run.")
    total: Counter[str] = Counter()
    for line in log.read_text().splitlines():
        test = json.loads(line)
        name, output = test["name"], test.get("stdout", "")
        counts = count_cases(output, test["result"])
        total += counts
        if counts["failed"]:
            print(f"\n==== {name}: {test['result']}\n{output}{test.get('stderr', '')}")
        if counts["skipped"]:
            for case in skipped_cases(output) or ["all of it"]:
                print(f"skipped in {name}: {case}")
    for report in sorted(reports.iterdir()):
        print(f"\n==== {report}\n{report.read_text(errors='replace')}")
        total["failed"] += 1
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] or not total else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
