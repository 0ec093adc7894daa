"""Words that the command line and a pull request's comment share. It imports nothing, to load fast."""

FLAKY = (
    "A flaky case flipped, but not clearly enough when it was asked again with the prompt slightly varied. "
    "A case that is marked `critical` is tested on the exact prompt too."
)
