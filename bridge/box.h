/* `gangway-bridge box`: the first process of a set of namespaces, and the way to it from outside.
 *
 * That process listens on a socket in FOLDER, which nothing inside can see, and runs this program
 * in there for each caller. So the host needs no process ids, and never opens a file that the box
 * can write. A box keeps its first process through an upgrade: its requests must not change.
 *
 *   box open FOLDER COMMAND...   runs a command that walls off `box init`, unless a box is there
 *   box run FOLDER ARGUMENT...   runs `gangway-bridge ARGUMENT...` inside, with our stdio
 *   box end FOLDER               kills all that is inside, and waits until it has gone
 *
 * The last two exit with EXIT_NO_BRIDGE if there is no box. */
#ifndef BRIDGE_BOX_H
#define BRIDGE_BOX_H

/* Takes the whole command line, and returns an exit code. */
int box_main(int argc, char **argv);

#endif
