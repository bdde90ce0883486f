"""A stdio MCP server that knows one era of the protocol, as no server made with the current SDK does.

early   crashes on a method that it does not know, as those made with version 1.2 of the SDK do
late    has no `initialize`
"""

import json
import sys

FRESH = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
TOOL = {"name": "research", "inputSchema": {"type": "object"}}
ANSWERS = {
    "early": {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "early", "version": "1"},
        },
        "tools/list": {"tools": [{**TOOL, "execution": {"taskSupport": "required"}}]},
    },
    "late": {
        "server/discover": {**FRESH, "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": {**FRESH, "tools": [TOOL]},
    },
}

if __name__ == "__main__":
    era = sys.argv[1]
    sys.stdout.write("Listening on stdio.\n")  # Many servers print a banner where only messages belong.
    for request in map(json.loads, sys.stdin):
        if "id" not in request:
            continue
        if request["method"] in ANSWERS[era]:
            answer = {"result": ANSWERS[era][request["method"]]}
        elif era == "early":
            sys.exit(f"What is {request['method']}?")
        else:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}) + "\n")
        sys.stdout.flush()
