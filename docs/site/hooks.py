"""The site's menu follows index.md, and its headings get the anchors that they have on GitHub."""

import re
from pathlib import Path


def on_config(config):
    docs = Path(config.docs_dir)
    _, *sections = re.split(r"^## ", (docs / "index.md").read_text("utf-8"), flags=re.MULTILINE)
    menu = {section.splitlines()[0]: re.findall(r"\]\(([\w-]+\.md)\)", section) for section in sections}
    config.nav = [{"Contents": "index.md"}]
    config.nav += [{heading: pages} for heading, pages in menu.items()]
    listed = {"index.md", *(page for pages in menu.values() for page in pages)}
    config.nav += sorted({page.name for page in docs.glob("*.md")} - listed)
    config.mdx_configs.setdefault("toc", {})["slugify"] = anchor


def anchor(heading, separator):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", separator)
