"""A stdio server with all that makes answers differ by run, and changes to plant by name.

`shop.py price required` has another price and a new required argument. Each tool call is added
to the file that SHOP_CALLS names. With `more`, `files`, `bank`, `jobs` or `door` it has more tools.
"""

import json
import os
import secrets
import sys
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta, timezone

PLANTED = set(sys.argv[1:])
RUN = secrets.token_hex(8)
OWNER, OTHER_OWNER = (str(uuid.uuid5(uuid.NAMESPACE_DNS, name)) for name in "ab")
orders, stock, polls, started, requests = {}, {"tea": 3, "jam": 5}, [], [], []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask(method, **params):
    send(id="ask", method=method, params=params)
    return json.loads(sys.stdin.readline()).get("result")


def price(item):
    if "error" in PLANTED:
        raise LookupError("no such item")
    if "hang" in PLANTED and item == "tea":
        return None
    if "crash" in PLANTED:
        sys.exit(f"cannot log in with {os.environ.get('SHOP_TOKEN')}")
    answer = {"item": item, "price": 4.5 if "price" in PLANTED else 4.25, "due": "2031-05-01"}
    return answer if "dropped" in PLANTED else answer | {"currency": "EUR"}


def export():
    rows = 999 if "rows" in PLANTED else 3
    now = datetime.now(UTC).isoformat()
    return f"At {now}, job {uuid.uuid4()} wrote rows={rows} to /tmp/shop-{RUN}/out.csv."


def order(item):
    order_id = f"ord_{secrets.token_hex(6)}1"
    orders[order_id] = item
    stock[item] -= 1
    return f"Placed {order_id} for {item}."


def serial(prose=False):
    number = os.getpid() if "counter" in PLANTED else planted(7, serial=8)
    return f"Made {number}." if prose else {"id": number}


def polled():
    """True from the second call on."""
    polls.append(None)
    return len(polls) > 1


def login():
    return {"session_token": f"pass-{RUN}"}


def whoami(token):
    return f"{token} is " + (
        "known" if token in (f"pass-{RUN}", os.getenv("SHOP_TOKEN")) else "not"
    )


def confirm():
    question = "Sell the shop?" if "question" in PLANTED else "Go on?"
    return ask("elicitation/create", message=question, requestedSchema={"type": "object"})


READS = {
    "price": price,
    "export": export,
    "get_order": lambda id: {"id": id, "item": orders.get(id)},
    "stock": lambda **_: stock | {"tea": 0} if "spoiled" in PLANTED and polled() else stock,
    "login": login,
    "whoami": whoami,
    "confirm": confirm,
    "roots": lambda: ask("roots/list"),
    "rounds": None,
    "task": None,
    "serial": serial,
}


def planted(usual, **changes):
    return next((value for name, value in changes.items() if name in PLANTED), usual)


def session():
    now = datetime.now(planted(UTC, zone=timezone(timedelta(hours=9))))
    expires = now + timedelta(seconds=planted(30, expiry=0, longer=60))
    issued = now.isoformat(timespec=planted("microseconds", coarse="milliseconds"))
    request, trace = secrets.token_hex(planted(12, short=4)), str(uuid.uuid4())
    request = planted("req_", prefix="rq_") + planted(request, capitals=request.upper())
    version_7 = f"{trace[:14]}7{trace[15:]}"
    return {
        "issued": planted(issued, offset=issued[:-6], format=now.ctime()),
        "expires": planted(int(expires.timestamp()), millis=int(expires.timestamp() * 1000)),
        "request": planted(request, leaked=f"ghp_{secrets.token_hex(18)}"),
        "trace": planted(trace, upper=trace.upper(), constant=OWNER, version=version_7),
    }


def account():
    if "noise" in PLANTED:
        print("debug: looking up the account")
    key = os.environ.get("SHOP_TOKEN", "sk-live-4f9Tq2LmZx81")
    return {
        "authorization": planted("denied", granted="granted"),
        "token": planted("USDC", coin="DOGE"),
        "api_key": planted("sk-live-********Zx81", unmasked=key),
        "owner": planted(OWNER, owner=OTHER_OWNER),
        "report": planted("/tmp/report.csv", report="/tmp/other.exe"),
        "scratch": f"/tmp/shop-{RUN}/" + planted("out.csv", renamed="out.exe"),
    }


def locate(path):
    return {"path": path, "here": os.getcwd(), "settings": os.path.expanduser("~/.shoprc")}


def oldest():
    return {"id": min(os.listdir(os.environ["SHOP_FILES"])), "trace": str(uuid.uuid4())}


def deposit():
    with open(os.environ["SHOP_BALANCE"], "a+", encoding="utf-8") as ledger:
        ledger.write("." * planted(10_000, doubled=20_000))
        return f"Receipt {uuid.uuid4()}: the balance is {ledger.tell()} cents."


def job(**_):
    polls.append(None)
    if len(polls) > planted(2, quick=0, slow=4, stuck=10**6):
        return {"state": "done", "sold": planted(5, wrong=6)}
    return {"state": planted("pending", renamed="queued"), "share": len(polls) / 8}


def start():
    started.append(time.time())
    return {"job_id": "job-17", "state": "queued"}


def progress(job_id):
    """It is queued for a while, and then runs for as long as it is not asked."""
    if time.time() < started[0] + 0.2:
        return "queued"
    return "done" if polled() or "quick" in PLANTED else "running"


def ring():
    """Answers the first call of `wait`."""
    waiting = next(each for each in requests if each.get("params", {}).get("name") == "wait")
    send(id=waiting["id"], result={"content": [{"type": "text", "text": export()}]})
    return "Rung."


if "more" in PLANTED:
    READS |= {"session": session, "account": account, "locate": locate}
WRITES = {"order": order, "delete": lambda **_: stock.clear() or "Deleted."}
if "bank" in PLANTED:
    WRITES["deposit"] = deposit
if "jobs" in PLANTED:
    READS |= {"job": job, "progress": progress, "wait": lambda: None}
    WRITES |= {"ring": ring, "pay": job, "start": start, "advance_status": job}
if "door" in PLANTED:
    READS["settings"] = lambda: {"password": "correct-horse-battery"}
    READS["greeting"] = lambda: planted("Hello. ", curt="") + "Say correct-horse-battery."
if "files" in PLANTED:
    READS["oldest"] = oldest
    WRITES["remove"] = lambda id: os.remove(os.path.join(os.environ["SHOP_FILES"], id)) or "Gone."


def listing(cursor):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in READS | WRITES]
    for tool in tools:
        tool["annotations"] = {"readOnlyHint": tool["name"] in READS}
    if "more" in PLANTED:
        tools[1]["inputSchema"]["required"] = planted(["a", "b"], shuffled=["b", "a"])
        tools[1]["description"] = planted("Exports.", described="Exports the orders.")
    if "required" in PLANTED:
        tools[0]["inputSchema"]["required"] = ["currency"]
    if "unsafe" in PLANTED:
        tools[0]["annotations"] = {"idempotentHint": True}
    for tool in tools if "unannotated" in PLANTED else ():
        del tool["annotations"]
    for tool in tools if "marked" in PLANTED else ():
        tool["_meta"] = {"recorder/deterministic": True}
        tool["annotations"] = planted({}, harmful={"destructiveHint": True})
    if "gone" in PLANTED:
        del tools[0]
    if "reordered" in PLANTED:
        tools.reverse()
    if cursor is None:
        return {"tools": tools[:4], "nextCursor": RUN}
    return {"tools": tools[4:]} if cursor == RUN else None


def call(params):
    name = params["name"]
    with open(os.environ.get("SHOP_CALLS", os.devnull), "a", encoding="utf-8") as calls:
        print(json.dumps(params), file=calls)
    if name == "task":
        return {"task": {"taskId": f"t{RUN}", "status": "working"}}
    if name == "rounds" and "requestState" not in params:
        return {"resultType": "input_required", "requestState": f"state {RUN}"}
    if name == "rounds":
        answer = "fresh" if params["requestState"] == f"state {RUN}" else "stale"
    else:
        answer = (READS | WRITES)[name](**params["arguments"])
    text = answer if isinstance(answer, str) else json.dumps(answer, indent=1)
    return answer and {"content": [{"type": "text", "text": text}]}


def result(method, params):
    if method == "initialize":
        info = {"name": "shop", "version": "2" if PLANTED else "1"}
        return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return listing(params.get("cursor"))
    if method == "tasks/get":
        polls.append({f"t{RUN}": "working"}[params["taskId"]])
        is_done = len(polls) > (2 if "slow" in PLANTED else 1)
        return {"taskId": params["taskId"], "status": "completed" if is_done else "working"}
    return call(params) if method == "tools/call" else {}


def serve():
    if "deaf" in PLANTED:
        threading.Event().wait()
    for line in sys.stdin:
        requests.append(message := json.loads(line))
        if "id" in message:
            try:
                if (answer := result(message["method"], message.get("params", {}))) is not None:
                    send(id=message["id"], result=answer)
            except LookupError as error:
                send(id=message["id"], error={"code": -32602, "message": str(error)})


if __name__ == "__main__":
    serve()
