"""The supported Rust API, a line for each item, as rustdoc's pages show it."""

import html
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from records import ROOT

CRATES = ["widest", "widest_formats"]
KINDS = {"struct", "enum", "trait", "fn", "type", "constant", "static", "macro"}


def listing() -> str:
    """Builds the documentation, with warnings denied, and lists what it holds."""
    metadata = ["cargo", "metadata", "--locked", "--no-deps", "--format-version", "1"]
    pages = Path(json.loads(subprocess.check_output(metadata, cwd=ROOT))["target_directory"], "doc")
    # Pages of items that are gone would otherwise stay.
    shutil.rmtree(pages, ignore_errors=True)
    # The whole workspace has the features that clippy has checked, so its work is reused.
    build = ["cargo", "doc", "--locked", "--quiet", "--no-deps", "--workspace"]
    subprocess.run(build, cwd=ROOT, env=os.environ | {"RUSTDOCFLAGS": "-D warnings"}, check=True)

    lines = set()
    for page in (page for crate in CRATES for page in (pages / crate).rglob("*.html")):
        kind, _, name = page.stem.partition(".")
        module, text = "::".join(page.relative_to(pages).parts[:-1]), page.read_text("utf-8")
        if kind == "index":
            uses = re.findall(r"<code>(pub use .*?)</code>", text)
            lines |= {f"{module}: {_plain(use)}" for use in uses}
        elif kind in KINDS:
            lines |= {f"{module}::{name}: {member}" for member in _members(kind, text)}
    return "".join(f"{line}\n" for line in sorted(lines))


def _members(kind: str, page: str) -> Iterator[str]:
    for declaration in re.findall(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL):
        # A body's members follow one by one, so that adding one changes no line.
        yield _plain(declaration).partition(" {")[0]
    field = r'class="structfield section-header">.*?<code>(.*?)</code>'
    yield from map(_plain, re.findall(field, page, re.DOTALL))
    for variant, inner in re.findall(r'id="variant\.(\w+)\.field\..*?<code>(.*?)</code>', page):
        yield f"{variant} {{ {_plain(inner)} }}"
    for section in page.split('<h2 id="')[1:]:
        title = section.partition('"')[0]
        headers = re.findall(r'<h([34]) class="code-header">(.*?)</h\1>', section, re.DOTALL)
        for level, header in headers:
            line = _plain(header)
            if title.startswith("required-"):
                yield f"required {line}"
            elif _is_promised(title, level, line):
                yield line


def _is_promised(section: str, level: str, line: str) -> bool:
    match section:
        case "implementations":
            return level == "4"
        case "trait-implementations" | "foreign-impls":
            return level == "3" and "StructuralPartialEq" not in line
        case "synthetic-implementations":
            return bool(re.search(r" (Send|Sync) for", line))
    return section == "variants" or section.startswith("provided-")


def _plain(markup: str) -> str:
    markup = re.sub(r'<summary.*?</summary>|<a [^>]*class="tooltip".*?</a>', "", markup)
    text = html.unescape(re.sub(r"<[^>]+>", "", re.sub(r"</?div[^>]*>", " ", markup)))
    return re.sub(r"(?<=\() |, ?(?=\))|,$", "", " ".join(text.split()))
