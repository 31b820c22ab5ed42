"""The entry point: picks a command, and turns errors into messages and an exit status."""

import gc
import importlib
import os
import sys
from collections.abc import Sequence

import click
from click.core import ParameterSource

from ..state.containers.limits import economise, out_of_memory
from ..streams.errors import UserError
from .signals import Stop

# Each is a module here with a click command of the same name. It is imported only when it is chosen.
COMMANDS = {
    "demo": "play a simulated football match, with the dashboard",
    "replay": "score archives of tweets, and write the results",
    "watch": "follow Bluesky, X or a Kafka topic, with the dashboard",
    "search": "find tweets in a results folder",
    "serve": "show the dashboard over a results folder, finished or running",
    "export": "write a query's tweets, or their retweet network, to a file",
    "notify": "send a test message to the destinations of watchlists",
    "inspect": "say what is in archives, without scoring them",
    "evaluate": "measure the predictions on archives, beside baselines",
    "fit": "fit V2S to archives by the paper's batch method",
    "worker": "run the pipeline on Kafka",
    "feed": "send archives or a live source to Kafka",
    "change": "change the thresholds or watchlists of a pipeline on Kafka",
    "erase": "remove a person from stored state or results",
}
_PREFIX = "WOWCAST"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (purpose := COMMANDS.get(cmd_name)):
            return None
        command: click.Command = getattr(importlib.import_module(f".{cmd_name}", __package__), cmd_name)
        command.help = command.help or purpose[0].upper() + purpose[1:] + "."
        for flag in command.params:
            if isinstance(flag, click.Option):
                flag.envvar = _PREFIX + flag.opts[0].removeprefix("-").upper().replace("-", "_")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_Commands,
    epilog=f"Any flag can also be set by a variable: {_PREFIX}_VIRAL=50 is --viral 50.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="wowcast", message="%(prog)s %(version)s")
def wowcast() -> None:
    """Watch a stream of tweets for surprise, and for what is about to go viral."""
    gc.freeze()  # the command is imported by now, and each full collection would walk all of that again
    gc.set_threshold(50_000)  # objects; a batch holds thousands at once, which are no garbage


def _name_the_variable(error: click.ClickException) -> None:
    """A value that came from a variable is not on the command line, where the user would look for it."""
    if isinstance(error, click.BadParameter) and error.ctx and (flag := error.param) and flag.envvar:
        variable = str(flag.envvar)
        if os.environ.get(variable) and error.ctx.get_parameter_source(flag.name or "") != ParameterSource.COMMANDLINE:
            error.param_hint = variable


def _open_closed_streams() -> None:
    """After `>&-`, printing would fail, and the next file to be opened would take the stream's number."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin on the cores that the stages need
    economise()
    arguments = list(sys.argv[1:] if argv is None else argv)
    _open_closed_streams()
    stop = Stop()
    try:
        with stop, stop.allowed(), wowcast.make_context("wowcast", arguments or ["--help"]) as context:
            return wowcast.invoke(context) or 0
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        _name_the_variable(error)
        error.show()
        return error.exit_code
    except KeyboardInterrupt:
        return stop.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 141
    except MemoryError:
        print(f"wowcast: {out_of_memory()}", file=sys.stderr)
        return 1
    except (UserError, OSError) as error:
        print(f"wowcast: {error}", file=sys.stderr)
        return 1
