"""How often a diagnosis names a planted fault: python -m tests.benchmarks.diagnosis [TEAMS]

Nothing here is timed, and the seeds are fixed, so the figures are the same on every machine.
"""

import sys
from statistics import median

from tests.support.faults import Noise, PlantedFault

USUAL = Noise(per_run=0.05, repair=0.05)
STEP_FAULTS = {
    "5% of runs go wrong, and 5% of wrong runs recover": USUAL,
    "5% of steps go wrong, and 5% of wrong runs recover": Noise(per_step=0.05, repair=0.05),
    "As the first, and the fault recurs in half of the runs": Noise(0.05, repair=0.05, recurrence=0.5),
}
ALWAYS = Noise(per_run=0.05, repair=0.05, recurrence=1)


def report(label, results):
    """`results` has, for each team, whether a cause was named, whether it is the right one, and the forks."""
    right = sum(is_right for _, is_right, _ in results)
    wrong = sum(is_named and not is_right for is_named, is_right, _ in results)
    forks = median(count for _, _, count in results)
    print(f"{label}: of {len(results)}, {right} right and {wrong} wrong; median {forks:g} forks", flush=True)


def main(teams):
    def planted(label, noise, is_planted=True):
        return (PlantedFault(f"benchmark {label} {number}", noise, is_planted) for number in range(teams))

    for label, noise in STEP_FAULTS.items():
        results = []
        for fault in planted(label, noise):
            conclusion, forks = fault.diagnose()
            results.append((conclusion.finding == "step", conclusion.step == fault.faulty_step, forks))
        report(label, results)

    results = []
    for fault in planted(label := "One agent always goes wrong, with a reference model", ALWAYS):
        conclusion, forks = fault.diagnose(has_reference=True)
        agent = fault.steps[conclusion.step - 1].agent if conclusion.step else None
        named = conclusion.agents[0] if conclusion.finding == "agent" else agent
        results.append((named is not None, named == fault.fault[0], forks))
    report(label, results)

    # No step of these sessions is to blame, so any that is named is wrong.
    for label, noise, is_planted in [
        ("No fault, and the check is a coin toss", Noise(per_run=0.05, check=0.5), False),
        ("The team always goes wrong, and 5% of runs recover", ALWAYS, True),
    ]:
        diagnoses = [fault.diagnose() for fault in planted(label, noise, is_planted)]
        report(label, [(conclusion.finding == "step", False, forks) for conclusion, forks in diagnoses])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
