from fairsay.tasks.generate import backends
from fairsay.tasks.states import calling_task

generate = calling_task("generate", backends.load)
