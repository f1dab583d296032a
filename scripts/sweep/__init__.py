"""Call every array function on MXNet and on gluonish with generated arguments, and compare.

``oracle`` collects valid calls from the parity cases, ``variations`` changes one thing in each,
``calls`` runs the results on either side, and ``comparison`` names the differences.
"""
