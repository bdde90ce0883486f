"""Progress through the phases of skills."""

from dataclasses import dataclass

from agents_app.web.sessions.scene import Scene


@dataclass(frozen=True)
class Job:
    agent: str
    hue: str
    skill: str
    phases: tuple[str, ...]
    done: int


def jobs(scene: Scene) -> list[Job]:
    state = scene.state
    threads = dict.fromkeys([state.conversation, *(frame.thread for frame in state.open_frames.values())])
    return [
        Job(agent, scene.hue(agent), skill, step.phases, step.done)
        for thread in threads
        for (agent, skill), step in thread.jobs.items()
        if step.phases
    ]
