"""An exact Klondike solver. It is privileged: it sees every card.

It searches a smaller game that has the same verdicts as the env's. That game and its safe moves
follow lonelybot and Blake and Gent's Solvitaire. The modules, in reading order:

    bitboard      sets of cards as integers; parents, children and twins
    position      the smaller game, in which a move is a card and where it goes
    dominance     which moves are worth trying, and why no win is lost
    visited       the transposition table
    depth_first   the search, with its dead ends and restarts
    line          from the moves of a win back to the env's actions
    solver        `Solver`, which users call
"""
