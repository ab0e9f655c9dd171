/* The functions and options behind the table in commands.c, and what those commands share. */
#ifndef HOST_CLI_SANDBOX_COMMANDS_H
#define HOST_CLI_SANDBOX_COMMANDS_H

#include "host/cli/sandbox/sandbox.h"

/* create.c */
extern const struct option_spec adopt_options[], network_options[];
int command_new(struct cli *cli);
int command_adopt(struct cli *cli);
int command_net(struct cli *cli);
/* False with cli->error set. */
bool parse_port(struct cli *cli, const char *text, uint16_t *port);

/* life.c */
extern const struct option_spec destroy_options[], snapshot_options[], relaunch_options[];
int command_pause(struct cli *cli);
int command_resume(struct cli *cli);
int command_extend(struct cli *cli);
int command_snapshot(struct cli *cli);
int command_relaunch(struct cli *cli);
int command_destroy(struct cli *cli);

/* show.c */
extern const struct option_spec link_options[], ls_options[], url_options[];
int command_ls(struct cli *cli);
int command_info(struct cli *cli);
int command_url(struct cli *cli);
/* Each prints on stdout, under --json the whole sandbox, and gives the exit code. */
int print_name(const struct cli *cli, gw_sandbox *sandbox);
int print_state(const struct cli *cli, gw_sandbox *sandbox);
int print_policy(const struct cli *cli, gw_sandbox *sandbox);

/* link.c */
int command_link(struct cli *cli);

/* tools.c */
extern const struct option_spec bridge_options[];
int command_bridge(struct cli *cli);
int command_doctor(struct cli *cli);

/* template.c */
extern const struct option_spec template_options[];
int command_template(struct cli *cli);

#endif
