from django.db import models

from agents_app.models.agents import Agent
from agents_app.models.fields import JSONTextField
from agents_app.models.teams import TeamVersion


class RemoteKey(models.Model):
    """What the A2A agent at one address is shown to let us in. No team, event or export holds it."""

    address = models.CharField(max_length=500, unique=True)
    header = models.CharField(max_length=100, blank=True)  # empty: it is a bearer token
    sealed = models.TextField(editable=False)

    def __str__(self) -> str:
        return self.address

    @classmethod
    def release(cls, address: str) -> None:
        """Remove the key of an address, unless some agent still has it."""
        agents = Agent.objects.filter(kind=Agent.Kind.A2A, team__deleted=None)
        if all(agent.settings.get("url") != address for agent in agents):
            cls.objects.filter(address=address).delete()


class Cancellation(models.Model):
    """A remote job that nobody waits for any more, until a worker has told its agent so."""

    session = models.UUIDField()  # no foreign key: deleting the session must not leave the job running
    version = models.ForeignKey(TeamVersion, on_delete=models.CASCADE, related_name="+")
    agent = models.CharField(max_length=64)
    handle = JSONTextField(default=dict)

    def __str__(self) -> str:
        return f"{self.agent} in {self.session}"
