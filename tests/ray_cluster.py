"""A study on a real cluster of two nodes, one of which is killed. test_ray.py runs this inside a network namespace."""

import asyncio
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fairsay import cli
from fairsay.deployments import server
from fairsay.store.workspace import Workspace
from tests.endpoint import Endpoint, plausible
from tests.support import until

ITEMS = 40
STUDY = ["run", "--model=m", "--strategy=few-fp+zero-cls", "--corpus=own.jsonl"]
TRAIN = ["train", "--model=hf:tiny", "--corpus=own.jsonl", "--split=all", "--out=head.json"]
CONCURRENCY = 2
BEFORE_THE_KILL = 12


def command(*arguments):
    sys.argv[1:] = [*arguments, "--runner=ray"]
    try:
        cli.main()
    except SystemExit as end:
        return end.code


def main():
    answered, result = [], {}

    async def answer(body):
        """Hold the first replies until both nodes are asking, and the later ones until one node is dead."""
        number = endpoint.calls
        while endpoint.most_in_flight < 2 * CONCURRENCY or (number > BEFORE_THE_KILL and not result):
            await asyncio.sleep(0.05)
        answered.append(body)
        return plausible(body)

    def kill(node):
        try:
            until(lambda: endpoint.calls == BEFORE_THE_KILL + 2 * CONCURRENCY, 300)
            cluster.remove_node(node, allow_graceful=False)
        finally:
            result["killed_at"] = len(answered)

    endpoint, port = Endpoint(answer), server.free_port()
    os.environ |= {"OPENAI_BASE_URL": endpoint.url, "PREFECT_API_URL": f"{server.address(port)}/api"}
    with server.started(Workspace.open("server"), port) as prefect, ThreadPoolExecutor() as pool:
        import ray
        from ray.cluster_utils import Cluster

        size = {"num_cpus": 1, "object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
        cluster = Cluster(initialize_head=True, head_node_args=size | {"include_dashboard": False})
        try:
            killing = pool.submit(kill, cluster.add_node(**size))
            prefect.wait()
            os.environ["RAY_ADDRESS"] = cluster.address
            statuses = [command(*STUDY, "--workspace=ray", f"--concurrency={CONCURRENCY}")]
            killing.result()
            until(lambda: sum(node["Alive"] for node in ray.nodes()) == 1, 120)  # Ray misses a worker before its node.
            statuses.append(command(*TRAIN, "--workspace=heads"))  # The node that is left takes the features stage.
        finally:
            ray.shutdown()
            cluster.shutdown()
    Path("result.json").write_text(json.dumps(result | {"statuses": statuses, "calls": len(answered)}))


if __name__ == "__main__":
    main()
