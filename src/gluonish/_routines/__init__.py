"""The first tier's routines for the operators that take a program's time. Importing enrols them."""
