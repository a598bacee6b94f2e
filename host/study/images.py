"""The container images that a study's tasks start from, and which of them this machine lacks."""

from toolhall.host.records.errors import InputError, SandboxError
from toolhall.host.records.tasks import TaskSet
from toolhall.host.sandbox import SandboxSpec, engine, images
from toolhall.host.study.file import Study, TaskSource
from toolhall.host.study.sources import data_of
from toolhall.tasks import SUITES
from toolhall.tasks.sandboxed import sandbox_options


def refuse_without_containers(study: Study, source: TaskSource, place: str) -> None:
    """For a suite whose data is not there, so that its tasks cannot say what they need."""
    if not (source.suite and SUITES.get(source.suite, place, study.file.parent).images):
        return
    told = data_of(study, source, place)
    if (told.data and told.data.exists()) or (options := sandbox_options(told)).images:
        return
    if problem := engine.problem(SandboxSpec(image=options.image)):
        raise InputError(place, f"the tasks of {source.suite!r} run in container images", problem)


def absent_images(study: Study, source: TaskSource, place: str, loaded: TaskSet) -> list[str]:
    """Those that Docker would pull for these tasks."""
    from docker.errors import NotFound

    if not (source.suite and (images_of := SUITES.get(source.suite, place, study.file.parent).images)):
        return []
    options, by_task = sandbox_options(told := data_of(study, source, place)), images_of(told)
    absent = []
    for image in dict.fromkeys(image for task in loaded.tasks for image in by_task.get(task.id, ())):
        if not isinstance(local := options.stand_in(image), str):
            continue
        try:
            with engine.explained(f"look for the image {local}"):
                try:
                    engine.inspect(local)
                except NotFound:
                    absent.append(image)
        except SandboxError as error:
            raise InputError(place, "its images cannot be checked", str(error)) from None
    return absent


def pull(study: Study, source: TaskSource, place: str, image: str) -> None:
    """Raises SandboxError with Docker's reason."""
    options = sandbox_options(data_of(study, source, place))
    images.image_for(options.settle(SandboxSpec(image=image)), options)
