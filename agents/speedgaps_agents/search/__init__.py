"""The agents named `search`: a beam search in Gaps, and expectimax in Klondike."""
