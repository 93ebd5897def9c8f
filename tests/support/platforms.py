"""Stand-ins for REDCap and XNAT on loopback, written from each platform's documentation."""

import hashlib
import json
import re
import threading
from base64 import b64encode
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from uuid import uuid4

TOKEN = "5EC2E75EC2E75EC2E75EC2E75EC2E700"
PASSWORD = "stand-in-password"


@dataclass
class Request:
    method: str
    path: str
    # The query and the form together.
    values: dict
    headers: dict

    def listed(self, name):
        return [value for key, value in self.values.items() if key.startswith(f"{name}[")]


@dataclass
class Answer:
    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


class StandIn:
    """`fault(request)` may return an Answer to give in place of the usual one."""

    def __init__(self):
        self.reset()
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url = urlsplit(self.path)
                form = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
                values = dict(parse_qsl(url.query) + parse_qsl(form))
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(self.command, unquote(url.path), values, headers)
                stand_in.requests.append(request)
                answer = stand_in.fault(request) or stand_in.answer(request)
                body = answer.body
                body = json.dumps(body) if isinstance(body, dict | list) else body
                body = body.encode() if isinstance(body, str) else body
                self.send_response(answer.status)
                for name, value in ({"Content-Length": len(body)} | answer.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_DELETE = serve  # noqa: N815

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        # A client that has timed out is no longer there to be answered.
        self.server.handle_error = lambda *arguments: None
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.requests, self.fault = [], lambda request: None

    def answer(self, request):
        return Answer()

    def fail_next(self, *answers, when=lambda request: True):
        waiting = list(answers)
        self.fault = lambda request: waiting.pop(0) if waiting and when(request) else None

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class Redcap(StandIn):
    """Seven people with two events each. Person n scores 10n at baseline, and one more later."""

    FIELDS = (
        ("study_id", "intake", ""),
        ("surname", "intake", "y"),
        ("note", "intake", ""),
        ("score", "cognition", ""),
    )

    def reset(self):
        super().reset()
        self.hashes_ids = False

    def answer(self, request):
        if request.method != "POST" or request.values.get("token") != TOKEN:
            return Answer({"error": "You do not have permissions to use the API"}, 403)
        if request.values["content"] == "metadata":
            keys = ("field_name", "form_name", "identifier")
            return Answer(
                [dict(zip(keys, each, strict=True), field_type="text") for each in self.FIELDS]
            )
        fields, forms = request.listed("fields"), request.listed("forms")
        if unknown := set(fields) - {name for name, _, _ in self.FIELDS}:
            return Answer({"error": f"These fields are not valid: {min(unknown)}"}, 400)
        names = [
            name
            for name, form, _ in self.FIELDS
            if name in fields or form in forms or not fields + forms
        ]
        above = int(re.sub(r"\D", "", request.values.get("filterLogic", "0")))
        rows = []
        for person in range(1, 8):
            for visit, event in enumerate(("baseline_arm_1", "later_arm_1")):
                record, score = f"{person:03d}", 10 * person + visit
                if score <= above or record not in (request.listed("records") or [record]):
                    continue
                if event not in (request.listed("events") or [event]):
                    continue
                record = hashlib.md5(record.encode()).hexdigest() if self.hashes_ids else record
                row = {
                    "study_id": record,
                    "surname": "Example",
                    "note": 'a,"b"\nc',
                    "score": str(score),
                }
                rows.append({name: row[name] for name in names} | {"redcap_event_name": event})
        return Answer(rows)


class Xnat(StandIn):
    """Served under /xnat. `files` maps a path under /data to its content."""

    def reset(self):
        super().reset()
        self.sessions, self.files, self.pages = set(), {}, True
        self.subjects = [{"ID": f"S{n}", "label": f"0{n}", "yob": str(1990 + n)} for n in range(5)]
        self.experiments = [
            {
                "ID": f"E{n}",
                "label": f"0{n}_MR1",
                "subject_label": f"0{n}",
                "xnat:mrsessiondata/age": str(20 + n),
            }
            for n in range(5)
        ]

    def answer(self, request):
        path = request.path.removeprefix("/xnat/data")
        if (request.method, path) == ("POST", "/JSESSION"):
            account = b64encode(f"alias:{PASSWORD}".encode()).decode()
            if request.headers.get("authorization") != f"Basic {account}":
                return page(401)
            self.sessions.add(session := uuid4().hex.upper())
            return Answer(session, headers={"Set-Cookie": f"JSESSIONID={session}; Path=/xnat"})
        session = request.headers.get("cookie", "").removeprefix("JSESSIONID=")
        if session not in self.sessions:
            return page(401)
        if request.method == "DELETE":
            self.sessions.remove(session)
            return Answer()
        if path in self.files:
            return Answer(self.files[path])
        if (rows := self.rows(path, request.values)) is None:
            return page(404)
        return Answer({"ResultSet": {"Result": rows, "totalRecords": str(len(rows))}})

    def rows(self, path, query):
        if path in ("/projects/STUDY/subjects", "/projects/STUDY/experiments"):
            columns = {"id", *query["columns"].lower().split(",")}
            rows = getattr(self, path.rpartition("/")[2])
            rows = [{k: v for k, v in row.items() if k.lower() in columns} for row in rows]
            if not self.pages or query["limit"] == "*":
                return rows
            return rows[int(query["offset"]) :][: int(query["limit"])]
        below = [
            name.removeprefix(f"{path}/") for name in self.files if name.startswith(f"{path}/")
        ]
        children = sorted({name.partition("/")[0] for name in below})
        match path.rpartition("/")[2]:
            case "resources":
                return [{"label": child} for child in children]
            case "scans" | "assessors":
                return [
                    {"ID": child, "type": "rest" if child < "5" else "task"} for child in children
                ]
            case "files" if below:
                return [self.entry(f"{path}/{name}") for name in below]
        return None

    def entry(self, path):
        content = self.files[path]
        digest = hashlib.md5(content).hexdigest()
        name = path.rpartition("/")[2]
        return {
            "Name": name,
            "Size": str(len(content)),
            "URI": f"/data{quote(path)}",
            "digest": digest,
        }


def page(status):
    return Answer("<html><body>Log in</body></html>", status, {"Content-Type": "text/html"})
