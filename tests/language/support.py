import re
import signal

from speedgaps_agents._io.signals import handled


def listed(prompt):
    return re.search(r"^Legal moves: (.*)$", prompt, re.MULTILINE)[1].split(", ")


def first_listed(prompt):
    return f"Let me see. <answer>{listed(prompt)[0]}</answer>"


def ctrl_c_heard():
    """A shell has its background jobs ignore it, and so their children do."""
    return handled(signal.default_int_handler, [signal.SIGINT])
