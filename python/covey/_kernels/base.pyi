from covey._runtime import Job
from covey._typing import Floats

def largest_magnitude(values: Floats, job: Job, /) -> float: ...
