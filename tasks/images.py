"""The prebuilt images of the coding benchmarks, by task, so that they can be pulled before a run."""

from contextlib import suppress

from toolhall.host.records.tasks import Source


def of_swebench(source: Source) -> dict[str, list[str]]:
    from toolhall.tasks.swebench import rows

    return {one.instance_id: [one.official_image] for one in rows.read(source.data)} if source.data else {}


def of_terminal_bench(source: Source) -> dict[str, list[str]]:
    """Those of all its services, but for the ones that are built from a Dockerfile."""
    from toolhall.tasks.terminal_bench import finding
    from toolhall.tasks.terminal_bench.definition import Unsupported

    images = {}
    for name, folder in finding.folders(source.data).items() if source.data else ():
        with suppress(Unsupported):
            task = finding.read(folder)
            given, project = task.environment, task.project
            named = [None if given.dockerfile and source.options.get("build") else given.image]
            if project:
                named += [one.image for service, one in project.systems.items() if service != project.main]
            images[name] = list(filter(None, named))
    return images
