from fairsay.tasks.retrieve import backend
from fairsay.tasks.states import calling_task

retrieve = calling_task("retrieve", backend.load)
