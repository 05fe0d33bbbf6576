"""`make demo`: a throwaway trial installation that runs the examples, with visitors who keep it busy."""

import signal
import sys
import tempfile
from pathlib import Path

import click

from demo.setting import Setting
from demo.visitors import Visitors


@click.command()
@click.option("--port", default=8000, show_default=True)
def main(port: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="jobhost-demo-") as folder, Setting(Path(folder), port) as setting:
        try:
            setting.open()
            visitors = Visitors(setting)
            visitors.arrive()
            print(f"\nThe demo is at {setting.url}\n  user: admin\n  password: {setting.password}", flush=True)
            print("No mail leaves this machine. Ctrl-C stops the demo and deletes its data.", flush=True)
            visitors.keep_busy()
        except KeyboardInterrupt:
            print("Stopping.", file=sys.stderr)


main()
