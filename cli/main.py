"""The entry point: picks a command, fills its flags from WOWCAST_* variables, and turns errors into messages."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..streams.errors import UserError

# Each is a module here with `add_arguments(parser)` and `run(args)`, imported only when it is chosen.
COMMANDS = {
    "demo": "play a simulated football match, with the dashboard",
    "replay": "score archives of tweets, and write the results",
    "watch": "follow Bluesky or X live, with the dashboard",
    "inspect": "say what is in archives, without scoring them",
    "evaluate": "measure the predictions on archives, beside baselines",
    "fit": "fit V2S to archives by the paper's batch method",
    "worker": "run the pipeline on Kafka",
    "feed": "send archives or a live source to Kafka",
    "erase": "remove a person from stored state",
}
_YES, _NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def _apply_environment(parser: argparse.ArgumentParser) -> None:
    """WOWCAST_SOME_FLAG is the default of --some-flag."""
    for action in parser._actions:
        flag = next((name for name in action.option_strings if name.startswith("--") and name != "--help"), "")
        variable = "WOWCAST_" + flag[2:].upper().replace("-", "_")
        if not flag or not (value := os.environ.get(variable)):
            continue
        action.required = False
        if action.nargs == 0:
            if value.lower() not in _YES + _NO:
                parser.error(f"{variable} must be true or false")
            action.default = action.const if value.lower() in _YES else action.default
        elif isinstance(action, argparse._AppendAction):
            action.default = [action.type(part) if callable(action.type) else part for part in value.split(",")]
        elif action.choices and value not in action.choices:
            parser.error(f"{variable} must be one of {', '.join(action.choices)}")
        else:
            action.default = value  # argparse converts and checks a default that is a string


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="wowcast",
        description="Watch a stream of tweets for surprise, and for what is about to go viral.",
        epilog="Any flag can also be set by a variable: WOWCAST_VIRAL=50 is --viral 50.",
    )
    parser.add_argument("--version", action="version", version=f"wowcast {version('wowcast')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        if name in argv[:1]:
            module = importlib.import_module(f".{name}", __package__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            _apply_environment(command)
    return parser.parse_args(argv or ["--help"])


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin on the cores that the stages need
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        gc.freeze()  # all that is imported, which each full collection would walk again
        return args.run(args) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 141
    except (UserError, OSError) as error:
        print(f"wowcast: {error}", file=sys.stderr)
        return 1
