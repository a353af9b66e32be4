"""A study on a real cluster of two nodes, one of which is killed. test_ray.py runs this inside a network namespace."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

from fairsay.deployments import server
from fairsay.tasks.store.workspace import Workspace
from tests import tiny
from tests.endpoint import Endpoint, plausible
from tests.support import until, write_corpus

ITEMS = 300


def main():
    answered = []

    async def slow(body):
        await asyncio.sleep(0.1)
        answered.append(body)
        return plausible(body)

    def start(*options):
        study = ["--model=openai:m", "--strategy=few-fp+zero-cls", f"--corpus={write_corpus(ITEMS)}"]
        return subprocess.Popen([sys.executable, "-m", "fairsay", "run", *study, *options])

    endpoint, port = Endpoint(), server.free_port()
    os.environ |= {"OPENAI_BASE_URL": endpoint.url, "PREFECT_API_URL": f"{server.address(port)}/api"}
    with server.started(Workspace.open("server"), port) as prefect:
        size = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
        cluster = Cluster(initialize_head=True, head_node_args=size | {"include_dashboard": False})
        try:
            second = cluster.add_node(**size)
            prefect.wait()
            assert start("--workspace=local").wait() == 0
            os.environ["RAY_ADDRESS"] = cluster.address
            endpoint.answer, endpoint.most_in_flight = slow, 0
            run = start("--workspace=ray", "--runner=ray", "--concurrency=2")
            until(lambda: endpoint.most_in_flight == 4 and len(answered) > 60, 300)
            killed_at = len(answered)
            cluster.remove_node(second, allow_graceful=False)
            status = run.wait(300)
            # The node that is left takes the features stage.
            train = [
                "train",
                f"--model={tiny.language_model('tiny')}",
                "--corpus=own.jsonl",
                "--limit=40",
                "--out=head.json",
            ]
            subprocess.run([sys.executable, "-m", "fairsay", *train, "--workspace=heads", "--runner=ray"], check=True)
        finally:
            ray.shutdown()
            cluster.shutdown()
    Path("result.json").write_text(json.dumps({"status": status, "calls": len(answered), "killed_at": killed_at}))


if __name__ == "__main__":
    main()
