/* Writes the rows that operators get. */
#include "daemon/admin/rows.h"

#include "proto/words.h"

void client_row_write(struct line *row, const struct client_row *client) {
    static const char *const states[] = {
        [CLIENT_HOLDING] = "holding", [CLIENT_KEPT] = "kept", [CLIENT_WAITING] = "waiting"};
    const struct claim_view *claim = &client->claim;
    bool waiting = client->state == CLIENT_WAITING;
    line_text(row, "state", states[client->state]);
    line_text(row, "name", claim->name);
    line_text(row, "mode", mode_word(claim->mode));
    if (claim->limit)
        line_number(row, "limit", claim->limit);
    line_text(row, "host", client->host);
    line_number(row, "pid", (uint64_t)claim->peer->pid);
    line_text(row, "user", claim->peer->user);
    line_text(row, "command", claim->peer->command);
    if (*claim->peer->client)
        line_text(row, "client", claim->peer->client);
    line_text(row, "owner", claim->owner);
    line_text(row, "note", claim->note);
    if (!waiting)
        line_number(row, "token", claim->token);
    line_ms(row, waiting ? "waited_ms" : "held_ms", claim->age);
    line_number(row, "waiters", claim->waiters);
    if (client->expires >= 0)
        line_ms(row, "expires_ms", client->expires);
    if (claim->lost)
        line_number(row, "lost", 1);
    if (client->count > 1)
        line_number(row, "count", client->count);
}

void client_row_send(struct query *query, const struct client_row *client, struct row_totals *totals) {
    struct line row = query_row(query);
    client_row_write(&row, client);
    query_send(query, &row);
    if (client->state == CLIENT_WAITING)
        totals->waiters += client->count;
    else if (client->state == CLIENT_KEPT)
        totals->kept += client->count;
    else
        totals->holders += client->count;
}

void row_copy_fields(struct line *row, const struct reply *from, const struct row_field *fields) {
    for (const struct row_field *field = fields; field->key; field++) {
        const char *value = reply_text(from, field->key);
        if (value || field->absent)
            line_text(row, field->key, value ? value : field->absent);
    }
}
