"""The library's errors and notices, as the command line shows them."""

import re
from collections.abc import Mapping, Set

_KEYWORD = re.compile(r"`(\w+)=([^`\n]*)`")


def _is_setting(name: str) -> bool:
    from aspectgraph.models.registry import ARCHITECTURES
    from aspectgraph.training.settings import setting_names

    return any(name in setting_names(kind) for kind in ARCHITECTURES.values())


def with_flags(message: str, flags: Mapping[str, Set[str]], command: str | None) -> str:
    """Each `keyword=value` as it is typed. `flags` holds those of each command, and `command` is the running one."""
    own, anywhere = flags.get(command or "", set()), set().union(*flags.values())

    def typed(match: re.Match[str]) -> str:
        name, value = match[1], match[2].strip("\"'")
        value = value.lower() if value in ("True", "False", "None") else value
        flag = "--" + name.rstrip("_").replace("_", "-")
        if flag not in own and ("--set" in own or flag not in anywhere) and _is_setting(name):
            return f"--set {name}={value}".removesuffix("=")
        if value == "false" and f"--no-{flag[2:]}" in anywhere:
            return f"--no-{flag[2:]}"
        if flag not in anywhere or value == "false":
            return match[0]
        return flag if value in ("", "true") else f"{flag} {value}"

    return _KEYWORD.sub(typed, message)
