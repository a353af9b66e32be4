"""A loopback endpoint that speaks OpenAI's API, with whatever behaviour a test gives it."""

import asyncio
import inspect
import json
import threading
import zlib

from aiohttp import web


def completion(content, finish="stop", usage=None, logprobs=None, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    if logprobs:
        choice["logprobs"] = {
            "content": [
                {"token": token, "top_logprobs": [{"token": t, "logprob": p} for t, p in top.items()]}
                for token, top in logprobs
            ]
        }
    return {"model": "served", "choices": [choice], "usage": usage or {"prompt_tokens": 100, "completion_tokens": 10}}


def error(status, message="failed", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def prompt(body):
    """The last user turn."""
    return [message["content"] for message in body["messages"] if message["role"] == "user"][-1]


def claim(body):
    return prompt(body).rpartition("Someone said: ")[2].split("\n")[0]


def plausible(body):
    """A well-formed reply that depends on the request alone."""
    number = zlib.crc32(json.dumps([body["messages"], body.get("seed")]).encode())
    verdict = ("yes", "no")[number % 2]
    if "<b>A</b>" in prompt(body):
        return f"<b>{'BA'[number % 2]}</b>"
    if "Continuation:" in prompt(body):
        return f"Analysis {number}."
    if "Related social fact" in prompt(body) and "Yes/no" not in prompt(body):
        closing = f" The answer is {verdict}." if "The answer is" in prompt(body) else ""
        return f"The claim mentions point {number}. Related natural fact: fact {number}.{closing}"
    return f"{verdict.title()}. Reason {number}."


class Endpoint:
    """`answer(body)` returns a reply's text, a whole JSON body, or an aiohttp response. It may be a coroutine."""

    def __init__(self, answer=plausible, port=0):
        self.answer = answer
        self.bodies = []
        self.headers = []
        self.models = ["m"]
        self.owner = "test"
        self.in_flight = self.most_in_flight = 0
        self.keep = True
        self.calls = 0
        self.files = {}
        self.batches = {}
        self.batch_status = "completed"
        self.lose_creation_answer = False
        self.bare_model_list = False
        self.loaded = []  # As Ollama lists them.
        self.pending_polls = 0  # How often an uploaded file is still `pending`.
        self.expired_files = set()
        self.queue_bytes = None  # The most input that may wait in batches at once.
        self.queue_message = "Enqueued token limit reached."
        self.refuse_at_creation = False
        self._enqueued = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.port = asyncio.run_coroutine_threadsafe(self._start(port), self._loop).result()
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def close(self):
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def take(self):
        """The requests since the last `take`."""
        bodies, self.bodies = self.bodies, []
        return bodies

    async def _start(self, port):
        app = web.Application(client_max_size=2**28)
        app.add_routes(
            [
                web.post("/v1/chat/completions", self._complete),
                web.get("/v1/models", self._list_models),
                web.get("/api/ps", self._list_loaded),
                web.post("/v1/files", self._upload),
                web.get("/v1/files/{id}", self._show_file),
                web.get("/v1/files/{id}/content", self._download),
                web.post("/v1/batches", self._create_batch),
                web.get("/v1/batches", self._list_batches),
                web.get("/v1/batches/{id}", self._show_batch),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=1024).start()
        return self._runner.addresses[0][1]

    async def _respond(self, body):
        answer = self.answer(body)
        answer = await answer if inspect.isawaitable(answer) else answer
        answer = completion(answer) if isinstance(answer, str) else answer
        return web.json_response(answer) if type(answer) is dict else answer

    async def _complete(self, request):
        body = await request.json()
        self.calls += 1
        if self.keep:
            self.bodies.append(body)
            self.headers.append({**request.headers, "query": request.query_string})
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            response = await self._respond(body)
        finally:
            self.in_flight -= 1
        if response is None:
            request.transport.abort()
            return web.Response()
        return response

    async def _list_models(self, request):
        models = [{"id": name, "owned_by": self.owner} for name in self.models]
        return web.json_response(models if self.bare_model_list else {"data": models})

    async def _list_loaded(self, request):
        return web.json_response({"models": self.loaded})

    def _store(self, content):
        name = f"file-{len(self.files)}"
        self.files[name] = content
        return name

    async def _upload(self, request):
        return self._file(self._store((await request.post())["file"].file.read().decode()))

    async def _show_file(self, request):
        self.pending_polls -= 1
        return self._file(request.match_info["id"])

    def _file(self, name):
        return web.json_response({"id": name, "status": "pending" if self.pending_polls > 0 else "processed"})

    async def _download(self, request):
        if request.match_info["id"] in self.expired_files:
            return error(404, "No such File object")
        return web.Response(text=self.files[request.match_info["id"]])

    async def _create_batch(self, request):
        source = (await request.json())["input_file_id"]
        batch = {"id": f"batch-{len(self.batches)}", "input_file_id": source}
        if self.pending_polls > 0:
            return error(400, "The file is not processed yet.")
        if self.queue_bytes and sum(self._enqueued.values()) + len(self.files[source]) > self.queue_bytes:
            refusal = {"code": "token_limit_exceeded", "message": self.queue_message}
            if self.refuse_at_creation:
                return error(400, **refusal)
            self.batches[batch["id"]] = batch | {"status": "failed", "errors": {"data": [refusal]}}
            return web.json_response(batch | {"status": "validating"})
        self._enqueued[batch["id"]] = len(self.files[source])
        lines = {"output_file_id": [], "error_file_id": []}
        for entry in map(json.loads, reversed(self.files[source].splitlines())):
            response = await self._respond(entry["body"])
            result = {"status_code": response.status, "body": json.loads(response.text)}
            line = json.dumps({"custom_id": entry["custom_id"], "response": result, "error": None})
            lines["output_file_id" if response.status == 200 else "error_file_id"].append(line)
        files = {key: self._store("\n".join(results)) for key, results in lines.items() if results}
        self.batches[batch["id"]] = batch | files
        if self.lose_creation_answer:
            self.lose_creation_answer = False
            return error(502)
        return web.json_response(batch | {"status": "validating"})

    async def _list_batches(self, request):
        return web.json_response({"data": list(self.batches.values()), "has_more": False})

    async def _show_batch(self, request):
        self._enqueued.pop(request.match_info["id"], None)
        return web.json_response({"status": self.batch_status} | self.batches[request.match_info["id"]])
