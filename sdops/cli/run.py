"""The `sdops run` command, which runs a model and can also profile it."""

import argparse
from pathlib import Path

import sdops
from sdops.cli import model_options, results
from sdops.cli.feeds import read_feeds
from sdops.cli.progress import Progress
from sdops.cli.terminal import print_table
from sdops.executor.profile import Profile

SUMMARY = "Run a model."


def configure(parser: argparse.ArgumentParser) -> None:
    model_options.add(parser)
    parser.add_argument(
        "-i",
        "--input",
        metavar="[NAME=]VALUE",
        action="append",
        default=[],
        help="feed a tensor from a .npy file or a literal such as 0.9, true or [[1,2]], or "
        "strings from text, a text file or an image file; without NAME, "
        "a .npz file feeds each array by its key, unless that names an output, and any "
        "other value feeds the sole input; may be repeated",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="NAME",
        action="append",
        help="fetch a tensor in place of the model's own outputs; may be repeated",
    )
    results.add_options(parser)
    parser.add_argument(
        "--no-optimize", action="store_true", help="run every node as it is written"
    )
    parser.add_argument(
        "--profile", action="store_true", help="show each node's time, memory and helper"
    )
    parser.add_argument(
        "--trace", metavar="FILE.json", type=Path, help="write the profile as a Chrome trace"
    )


def main(options: argparse.Namespace) -> None:
    if options.threads is not None:
        sdops.set_num_threads(options.threads)
    if options.trace:
        model_options.require_not_a_model(options.trace, "--trace writes JSON", ".sdg")
    with Progress("Loading") as progress:
        graph = sdops.load(options.model, signature=options.signature)
        feeds = read_feeds(options.input, graph, options.output)
        progress.description = "Planning"
        settings = {
            "device": options.device,
            "seed": options.seed,
            "optimize": not options.no_optimize,
        }
        fetched = graph._run(feeds, options.output, step_hook=progress.steps, **settings)
        profile = None
        if options.profile or options.trace:
            # The profile is taken on a second run, so that its times do not include compiling.
            progress.description = "Profiling"
            profile = graph.profile(feeds, options.output, **settings)
    # A node without outputs is fetched only to make it run.
    arrays = {name: array for name, array in fetched.items() if array is not None}
    results.print_or_save(arrays, options.save)
    if profile is not None and options.trace:
        profile.save_trace(options.trace)
    if profile is not None and options.profile:
        _print_profile(profile)


def _print_profile(profile: Profile) -> None:
    """Prints a table of each node's time and memory, and then the total time and peak memory."""
    rows = (
        (
            each.node,
            "+".join(each.ops),
            each.helper,
            f"{1e3 * each.seconds:.3f}",
            *(f"{size / 1e6:.3f}" for size in (each.output_bytes, each.live_bytes)),
        )
        for each in profile.records
    )
    print_table(("Node", "Ops", "Helper", "ms", "Output MB", "Live MB"), rows)
    print(f"{1e3 * profile.seconds:.3f} ms in all, and at most {profile.peak_bytes / 1e6:.3f} MB")
