"""wowcast replay: score archives in process."""

import argparse

from . import inputs, play


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_inputs(parser)
    play.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return play.play(args, inputs.archive_from(args))
