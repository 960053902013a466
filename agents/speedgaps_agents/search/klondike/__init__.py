"""Klondike by learnt values: the agents `pretrained` and `search`.

A *reveal* shows an unseen card: a face-down one, or the next of the stock. Between two reveals
nothing is left to chance, so a player chooses among *afterstates*: the positions in which the next
card is about to show. A small network gives each afterstate's chance of a win. `pretrained` heads
for the best one, and `search` first checks the close ones by expectimax.

The modules, in reading order:

    afterstates   lists the afterstates, with the solver's moves and pruning
    patterns      an afterstate as the network reads it
    network       the network, its learning step and its files
    expectimax    the choice among afterstates, with or without looking ahead
    players       the agents, and a teacher for distillation
    selfplay      TD(λ), which `python -m speedgaps_agents.search.klondike` runs
"""
