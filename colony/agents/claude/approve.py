"""Approves Claude's requests to change a file such as `.npmrc`, since no person is there to ask.

Claude runs this as a hook, with `python -I -S`. It asks only after its deny rules have passed, and
about a file tool only inside the job's folders. A command stays in the sandbox.
"""

import json
import os
import sys

RUN_BY_CLAUDE = {".git", ".claude", ".mcp.json"}
"""What git or Claude would obey outside the sandbox."""


def main() -> None:
    request = json.load(sys.stdin.buffer)
    if request["tool_name"] != "Bash":
        arguments = request["tool_input"]
        path = os.path.realpath(arguments.get("file_path") or arguments["notebook_path"])
        inside = [path.removeprefix(top) for top in sys.argv[1:] if path.startswith(top + os.sep)]
        if not inside or RUN_BY_CLAUDE.intersection(inside[0].casefold().split(os.sep)):
            return
    answer = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    json.dump({"hookSpecificOutput": answer}, sys.stdout)


if __name__ == "__main__":
    main()
