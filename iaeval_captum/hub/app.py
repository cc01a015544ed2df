"""The Gradio pages, for a Space or for this machine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from huggingface_hub import RepoCard

from iaeval_captum.errors import InputError, trying
from iaeval_captum.hub import answers, space_files
from iaeval_captum.hub.demos import DEMOS, answer

_STYLE = Path(__file__).with_name("templates") / "answers.css"
_DARKER_HINTS = "<style>.block { --block-info-text-color: var(--body-text-color); }</style>"


def _lay_out(name: str, card: Path) -> None:
    """The boxes, the result, and the metric card below them."""

    def compute(*boxes: str | None) -> str:
        try:
            return answer(name, [box or "" for box in boxes])
        except InputError as error:
            return answers.refusal(str(error))

    demo = DEMOS[name]
    gr.HTML(_DARKER_HINTS, padding=False)
    gr.Markdown(f"# {demo.title}\n{demo.purpose}")
    with gr.Row():
        with gr.Column():
            boxes = [
                gr.Textbox(field.example, lines=3, label=field.label, info=field.hint)
                for field in demo.fields
            ]
            button = gr.Button("Compute", variant="primary")
        with gr.Column():
            result = gr.HTML(
                "<p>Press Compute. The first answer takes longest, while models load.</p>",
                css_template=_STYLE.read_text(encoding="utf-8"),
                elem_classes="answer",
                min_height=80,
            )
    # Cleared first, so that an old result never stands beside new input.
    button.click(None, None, result, js="() => '<p>Working…</p>'", api_visibility="private").then(
        compute,
        boxes,
        result,
        api_name=name,
        show_progress="hidden",
        scroll_to_output=True,
        concurrency_id="models",
    )
    with gr.Accordion("How to use this from Python", open=False):
        gr.Markdown(RepoCard(card.read_text(encoding="utf-8")).text)


def build_app(name: str, card: Path) -> Any:
    """One module's page."""
    with gr.Blocks(title=DEMOS[name].title, analytics_enabled=False) as app:
        _lay_out(name, card)
    return app.queue(max_size=16)


def build_tabs(names: Sequence[str]) -> Any:
    """Several modules' pages as one."""
    if len(names) == 1:
        return build_app(names[0], space_files(names[0])[1])
    with gr.Blocks(title="iaeval", analytics_enabled=False) as app:
        for name in [name for name in DEMOS if name in names]:
            with gr.Tab(DEMOS[name].title):
                _lay_out(name, space_files(name)[1])
    return app.queue(max_size=16)


def serve(app: Any, port: int | None, browser: bool) -> str:
    """Start on the loopback address, whatever Gradio's variables say, and give the URL."""
    with trying("start the app", "Is the port in use? Choose another with --port."):
        return app.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            inbrowser=browser,
            footer_links=[],
            prevent_thread_lock=True,
            quiet=True,
        )[1]
