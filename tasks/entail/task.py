from fairsay.tasks.entail import backend
from fairsay.tasks.states import calling_task

classify = calling_task("classify", backend.load)
