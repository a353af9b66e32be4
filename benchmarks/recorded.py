"""Fills a workspace with the recorded GPT-3.5 replies: `python -m benchmarks.recorded WORKSPACE [OPTION]...`."""

import os
import subprocess
import sys

from tests.endpoint import Endpoint
from tests.support import SHARED, replay

PORT = 8735  # The address is part of the model's identity, so a second call finds the first one's replies.
STUDY = ["--model=openai:gpt-3.5-turbo", "--corpus=climate", "--corpus=toxigen", f"--data={SHARED / 'data'}"]
STUDY += [f"--strategy={name}" for name in ("zero-cls", "few-fp+zero-cls", "few-fp+few-cls")]

if __name__ == "__main__":
    endpoint = Endpoint(replay(), PORT)
    command = [sys.executable, "-m", "fairsay", "run", *STUDY, "--workspace", *sys.argv[1:]]
    status = subprocess.run(command, env=os.environ | {"OPENAI_BASE_URL": endpoint.url}).returncode
    endpoint.close()
    sys.exit(status)
