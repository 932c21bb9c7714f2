"""``fewface evaluate``, which writes a params file for a user's photos and runs it."""

import click

from fewface.cli.options import photo_options
from fewface.cli.run import cores_option, run_workflow


@click.command()
@click.argument("photos")
@photo_options
@cores_option
def evaluate(photos: str, cores: int | None, **options: str | None) -> None:
    """Rank the methods on your own photos.

    PHOTOS is a folder with a subfolder for each person, a manifest (a table of photos and names), or a .mat,
    .npz or .npy file. The first call writes the settings to a params file, which you can edit. Later calls
    use that file as it is. The report is written under reports/.
    """
    from fewface.config.grid_points import list_used_inputs
    from fewface.config.params import ParamsFile
    from fewface.config.starter import face_model_advice, find_or_write_params
    from fewface.pipeline.project import Project

    project = Project.here()
    path, is_new = find_or_write_params(photos, project.store.sources, project.listing_memos(), **options)
    click.echo(
        f"{'Wrote' if is_new else 'Using'} {path}. Edit it to try more, then: fewface run {path}", err=True
    )
    file = ParamsFile(path)
    # Face models are of no use for ready-made vectors.
    if any(spec.view != "rows" for spec in list_used_inputs(file)):
        for line in face_model_advice(file):
            click.echo(line, err=True)
    run_workflow(path, cores)
