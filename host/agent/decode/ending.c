/* How a turn ends: what the CLI has said of it so far, and what we make of that. */
#include "host/agent/decode/conversation.h"

static const char *explain(gw_outcome outcome)
{
    switch (outcome) {
    case GW_TURN_INTERRUPTED:
        return "the turn was interrupted";
    case GW_TURN_UNAUTHORIZED:
        return "the model's API refused the credential; check the key and the base URL";
    case GW_TURN_TIMED_OUT:
        return "the turn reached its time limit";
    case GW_TURN_MAX_COST:
        return "the turn reached its limit on cost";
    case GW_TURN_MAX_TOKENS:
        return "the turn reached its limit on tokens";
    case GW_TURN_MAX_STEPS:
        return "the turn reached its limit on steps";
    default:
        return "the turn failed, and the agent did not say why";
    }
}

/* A turn that was told to stop ends for that reason, whatever the CLI makes of it. */
static gw_event judged(const struct turn_state *turn, gw_event end)
{
    if (end.outcome == GW_TURN_COMPLETED)
        return end;
    if (turn->stopping)
        end.outcome = turn->stopping;
    else if (refuses_credential(end.status))
        end.outcome = GW_TURN_UNAUTHORIZED;
    if (end.outcome == GW_TURN_UNAUTHORIZED && !end.status)
        end.status = turn->refused_status;
    bool in_own_words = end.outcome == GW_TURN_FAILED || end.outcome == GW_TURN_CRASHED;
    if (!in_own_words || !end.error || !*end.error)
        end.error = explain(end.outcome);
    end.failed = true;
    return end;
}

void report_end(struct conversation *talk, gw_event end)
{
    struct turn_state *turn = &talk->turn;
    if (!turn->active)
        return;
    abandon_calls(talk, end.outcome);
    forget_subagents(talk);
    usage_add(&turn->usage, &turn->estimate);
    turn->estimate = (gw_usage){.cost_usd = -1};
    turn->active = false;
    /* Codex tells of a command only a moment after starting it. */
    turn->used_tools |= end.outcome == GW_TURN_INTERRUPTED || end.outcome == GW_TURN_CRASHED;
    report_files(talk);

    end = judged(turn, end);
    end.type = GW_EVENT_TURN_END;
    end.text = buf_text(&talk->answer);
    end.text_len = talk->answer.len;
    end.usage = &turn->usage;
    end.context_tokens = turn->context_tokens;
    end.context_size = turn->context_size;
    emit(talk, end);
}

/* ---- An ending that has to wait ---- */

void note_ending(struct conversation *talk, gw_event end)
{
    struct turn_state *turn = &talk->turn;
    if (!turn->active || turn->outcome > GW_TURN_COMPLETED)
        return;
    turn->outcome = end.outcome;
    turn->status = end.status;
    buf_clear(&talk->failure);
    buf_clear(&talk->output);
    talk->out_of_memory |= !buf_add_text(&talk->failure, end.error ? end.error : "") ||
                           !buf_add_text(&talk->output, end.json ? end.json : "");
}

void note_failure(struct conversation *talk, const char *format, ...)
{
    struct buf why = {0};
    va_list args;
    va_start(args, format);
    talk->out_of_memory |= !buf_vprintf(&why, format, args);
    va_end(args);
    if (talk->terms.strict)
        note_ending(talk, (gw_event){.outcome = GW_TURN_FAILED, .error = buf_text(&why)});
    buf_free(&why);
}

void report_noted_end(struct conversation *talk)
{
    const struct turn_state *turn = &talk->turn;
    if (talk->terms.schema && !talk->output.len)
        note_failure(talk, "the agent gave no answer that fits the output schema");
    if (turn->active && talk->terms.strict)
        warn_of_background(talk);
    report_end(talk, (gw_event){.outcome = turn->outcome,
                                .status = turn->status,
                                .error = talk->failure.len ? talk->failure.data : NULL,
                                .json = talk->output.len ? talk->output.data : NULL});
}
