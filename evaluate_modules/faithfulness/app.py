from pathlib import Path

from iaeval_captum.hub.app import build_app

demo = build_app("faithfulness", Path(__file__).with_name("README.md"))

if __name__ == "__main__":
    demo.launch()
