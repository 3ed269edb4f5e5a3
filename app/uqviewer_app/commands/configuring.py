"""Showing and setting the commissioned model and profile."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from uqviewer_app.commands.options import AddCommand, add_model


def declare(add: AddCommand) -> None:
    command = add("use", help="show the model and profile in use, or commission others")
    add_model(command)
    command.add_argument("--profile", type=Path, metavar="P", help="a file of thresholds")
    command.add_argument(
        "--site", type=Path, metavar="FILE", help="site settings, to replace this computer's"
    )
    command.set_defaults(run=use)


def use(options: Namespace) -> None:
    from uqviewer.errors import UQViewerError
    from uqviewer.settings import SITE_FILE, data_folder, open_site
    from uqviewer.workflows.configuration import REPLACED_SITE_FILE, commission, configure

    earlier = {}
    with suppress(UQViewerError):
        earlier = open_site().model_dump(exclude_defaults=True)
    given = (options.model, options.profile, options.site)
    configuration = commission(*given) if any(given) else configure()
    for name, fact in configuration.provenance.facts.items():
        print(f"{name}: {fact}")
    now = configuration.site.model_dump(exclude_defaults=True)
    if options.site and (changed := [key for key in earlier if earlier[key] != now.get(key)]):
        named = ", ".join(f"{key} ({'changed' if key in now else 'removed'})" for key in changed)
        print(f"Settings that were replaced: {named}.")
        print(f"The earlier settings are kept in {data_folder() / REPLACED_SITE_FILE}.")
    if configuration.site.is_commissioned:
        print(f"These are commissioned in {data_folder() / SITE_FILE}.")
    else:
        print("Nothing is commissioned on this computer, so these are the defaults.")
