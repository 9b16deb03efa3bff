"""Prompt templates."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from dissensus.datamodules.items import Item
from dissensus.foundation.errors import UserError, listing

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "prompts").glob("*.txt"))}
MAX_FIELD_CHARACTERS = 2000


class Prompt:
    """A sandboxed Jinja template. It sees ``label``, ``labels``, ``text``, ``fields`` and each text field by name.

    An item's text goes in as a value, on one line, so it can neither act as a template nor forge an example.
    """

    def __init__(self, template: str) -> None:
        self.template = template
        try:
            self._compiled = ImmutableSandboxedEnvironment(undefined=StrictUndefined).from_string(template)
        except TemplateError as error:
            raise UserError(f"The prompt is not a valid Jinja template: {error}") from error

    @classmethod
    def load(cls, source: str | Path) -> "Prompt":
        """Read a built-in prompt by name, or a file."""
        path = BUILT_IN.get(str(source), Path(source))
        if not path.is_file():
            raise UserError(f"The prompt {str(source)!r} is neither a file nor one of: {listing(BUILT_IN)}.")
        return cls(path.read_text(encoding="utf-8-sig"))

    def render(self, item: Item, label: str | None = None, labels: Sequence[str] = ()) -> str:
        fields = [text[:MAX_FIELD_CHARACTERS] for text in item.fields]
        values = {"text": " ".join(fields), **dict(zip(item.text, fields, strict=True))}
        try:
            return self._compiled.render({**values, "fields": fields, "label": label, "labels": labels}).rstrip()
        except TemplateError as error:
            raise UserError(
                f"The prompt does not fit item {item.id!r}, whose text fields are {listing(item.text)}: {error}"
            ) from error
