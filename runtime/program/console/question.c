#include "runtime/program/console/question.h"

#include <stdlib.h>

#include "runtime/program/notation/words.h"

static const char *const parameter_names[PARAMETERS] = {
    [PARAMETER_SPACE] = "space", [PARAMETER_TEMPLATE] = "template",
    [PARAMETER_WHERE] = "where", [PARAMETER_AFTER] = "after",
    [PARAMETER_ONLY] = "only",   [PARAMETER_FILTER] = "filter",
    [PARAMETER_QUEUE] = "queue", [PARAMETER_SUBSCRIPTION] = "subscription",
    [PARAMETER_TOPIC] = "topic",
};

void question_free(struct question *question)
{
    muster_future_free(question->future);
    muster_consumer_close(question->browser);
    muster_template_free(question->pattern);
    muster_close(question->space);
    for (size_t i = 0; i < PARAMETERS; i++)
        text_free(&question->parameters[i]);
    text_free(&question->json);
    free(question);
}

static void on_gone(void *question)
{
    question_free(question);
}

struct question *question_new(struct gateway *gateway, struct exchange *exchange)
{
    struct question *question = malloc(sizeof *question);

    if (question) {
        *question = (struct question){gateway, .exchange = exchange};
        exchange->on_gone = on_gone;
        exchange->arg = question;
    }
    return question;
}

void question_refuse(struct question *question, int http_status, const char *cause)
{
    exchange_refuse(question->exchange, http_status, "%s", cause);
    question_free(question);
}

void question_answer(struct question *question)
{
    if (question->json.failed) {
        question_refuse(question, 503, "out of memory");
        return;
    }
    exchange_answer(question->exchange, 200, "application/json", text_slice(&question->json));
    question_free(question);
}

int http_status_of(int status)
{
    switch (status) {
    case MUSTER_EINVAL:
        return 400;
    case MUSTER_ENOTFOUND:
        return 404;
    case MUSTER_EBUSY:
    case MUSTER_ELIMIT:
        return 409;
    default:
        return 503;
    }
}

bool question_check(struct question *question, int status)
{
    if (status)
        question_refuse(question, http_status_of(status), muster_error());
    return !status;
}

static bool check_input(struct question *question, int code, const struct problem *problem)
{
    if (code)
        question_refuse(question, code == EXIT_USAGE ? 400 : 503, problem->text);
    return !code;
}

static int read_parameters(struct question *question, struct problem *problem)
{
    for (size_t i = 0; i < PARAMETERS; i++) {
        struct text *value = &question->parameters[i];
        exchange_parameter(question->exchange, parameter_names[i], value);
        if (value->failed)
            return problem_no_memory(problem);
        if (text_has_nul(text_slice(value)))
            return problem_set(problem, "\"%s\" cannot have a NUL in it", parameter_names[i]);
    }
    return EXIT_DONE;
}

bool question_enter_space(struct question *question, muster_space *connection)
{
    struct problem problem;

    if (!check_input(question, read_parameters(question, &problem), &problem))
        return false;
    const char *name = question_get(question, PARAMETER_SPACE);
    return question_check(question,
                          muster_named(connection, name ? name : "default", &question->space));
}

bool question_read_template(struct question *question)
{
    const char *line = question_get(question, PARAMETER_TEMPLATE);
    struct problem problem;
    int code = line_to_template(line ? line : "...", question_get(question, PARAMETER_WHERE),
                                &question->pattern, &problem);

    return check_input(question, code, &problem);
}

static void on_done(muster_future *future, int status, void *arg)
{
    struct question *question = arg;

    (void)future;
    if (status == MUSTER_ETIMEOUT || question_check(question, status))
        question->step(question, status == MUSTER_OK);
}

void question_await(struct question *question, int status, muster_future **future, step_fn *step)
{
    if (!question_check(question, status))
        return;
    muster_future_free(question->future);
    question->future = *future;
    question->step = step;
    muster_future_then(*future, on_done, question);
}
