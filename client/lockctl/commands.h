/* The subcommands, each in the file of its name. */
#ifndef LOCKD_LOCKCTL_COMMANDS_H
#define LOCKD_LOCKCTL_COMMANDS_H

/* A subcommand gets its own name as argv[0], and returns the exit code. */
int command_run(int argc, char **argv);
int command_held(int argc, char **argv);
int command_list(int argc, char **argv);
int command_show(int argc, char **argv);
int command_history(int argc, char **argv);
int command_deadlocks(int argc, char **argv);
int command_break(int argc, char **argv);
int command_watch(int argc, char **argv);
int command_top(int argc, char **argv);
int command_status(int argc, char **argv);
int command_ping(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_metrics(int argc, char **argv);
int command_init(int argc, char **argv);
int command_upgrade(int argc, char **argv);

#endif
