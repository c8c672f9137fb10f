"""The command about the quad's maps."""

from pathlib import Path
from typing import Annotated

import typer


def write_map(
    source: Annotated[
        Path | None, typer.Argument(metavar="[MAP]", help="A map to check. Without it, a random one.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the map with every obstacle listed.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Scatter random obstacles, from this seed.")] = None,
    count: Annotated[int, typer.Option(help="Of the random obstacles.")] = 45,
    gap: Annotated[float, typer.Option(metavar="METRES", help="Least distance between them.")] = 4.0,
) -> None:
    """Check a map for the quad, or generate one."""
    from fmusmith import InputError
    from fmusmith.support.outputs import check_replaceable
    from fmusmith_models.quad.maps import Map, random_field

    if source and output:
        check_replaceable(output, lambda _: True, [source])
    if source is not None:
        field = Map.load(source) if seed is None else Map.load(source).with_random(seed, count, gap)
    elif seed is not None:
        field = random_field(seed, count, gap)
    else:
        raise InputError("name a map file to check, or give --seed to generate one")
    sizes = f"{field.border[0]:g} by {field.border[1]:g} m, {len(field.circles)} circles, {len(field.boxes)} boxes"
    typer.echo(f"{sizes}; written to {field.save(output)}" if output else sizes)
