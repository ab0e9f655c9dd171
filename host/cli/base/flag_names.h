/* The library's messages name its options as C does, and the command's user knows them as flags.
 * Owns nothing. */
#ifndef HOST_CLI_BASE_FLAG_NAMES_H
#define HOST_CLI_BASE_FLAG_NAMES_H

/* Rewrites each such name in place, which never makes the text longer. */
void name_flags(char *text);

#endif
