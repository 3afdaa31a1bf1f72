"""Write api.md from the docstrings: ``python docs/build_reference.py``."""

import importlib
import inspect
import re
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
MODULES = ("fairtrain", "fairtrain.metrics", "fairtrain.baselines", "fairtrain.datasets")
_SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)


def markdown(docstring: str) -> str:
    """numpydoc as Markdown: each section's entries become a list."""
    summary, *sections = _SECTION.split(docstring.replace("``", "`"))
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Notes", "References", "Examples"):
            body = f"```pycon\n{body.strip()}\n```" if title == "Examples" else body
            parts.append(f"**{title}**\n\n{body.strip()}")
            continue
        items = []
        for entry in re.split(r"\n(?=\S)", body.strip()):
            head, _, text = entry.partition("\n")
            name, _, kind = head.partition(" : ")
            item = f"- `{name}`" + f" ({kind})" * bool(kind)
            items.append(item + f": {' '.join(text.split())}" * bool(text.strip()))
        parts.append(f"**{title}**\n\n" + "\n".join(items))
    return "\n\n".join(parts)


def call(name: str, function: Any) -> str:
    """The signature, without annotations or ``self``."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def members(cls: type) -> list[str]:
    """One line for each documented public method or property that fairtrain defines."""
    lines = {}
    for owner in reversed(cls.__mro__):
        for name, member in vars(owner).items():
            if name.startswith("_") or not owner.__module__.startswith("fairtrain"):
                continue
            is_ours = getattr(member, "__module__", "").startswith("fairtrain")
            if (
                isinstance(member, property) or (inspect.isfunction(member) and is_ours)
            ) and member.__doc__:
                title = f"`{name}`" if isinstance(member, property) else call(name, member)
                summary = " ".join(member.__doc__.split("\n\n")[0].split()).replace("``", "`")
                lines[name] = f"- {title}: {summary}"
    return [lines[name] for name in sorted(lines)]


def reference() -> str:
    parts = ["# API reference", "Built from the docstrings by `python docs/build_reference.py`."]
    for module in map(importlib.import_module, MODULES):
        parts.append(f"## {module.__name__}")
        for name in sorted(module.__all__, key=str.lower):
            exported = getattr(module, name)
            parts.append(f"### {name}")
            if inspect.isfunction(exported) or hasattr(exported, "fit"):
                parts.append(call(name, exported))
            parts.append(markdown(inspect.cleandoc(exported.__doc__)))
            if inspect.isclass(exported) and (lines := members(exported)):
                parts.append("**Methods and properties**\n\n" + "\n".join(lines))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
