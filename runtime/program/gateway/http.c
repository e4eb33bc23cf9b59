/* HTTP/1.1 on a conduit: one request at a time, and the next only once the answer has left. */
#include <ctype.h>
#include <stdlib.h>

#include "runtime/program/gateway/conduit.h"
#include "runtime/program/gateway/routes.h"

enum {
    IDLE_MS = 30000, /* from an answer to the end of the next request */
};

static const char safety_headers[] =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "X-Frame-Options: DENY\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: same-origin\r\n"
    "Cache-Control: no-store\r\n";

struct http_client {
    struct exchange exchange;
    struct gateway *gateway;
    struct conduit *conduit;
    http_parser parser;
    enum {
        IN_HEAD,
        IN_BODY,
        HANDLING,
        STREAMING,
        ANSWERED,
        UPGRADING,
    } state;
    bool in_value, keep_alive, trusted;
    bool half_closed; /* or gone, which looks the same: so it is waited on for a limited time */
    size_t body_size;
    struct text target;
    struct text fields;  /* names and values in turn, with a NUL after each */
    struct text headers; /* of the answer */
    struct text input;   /* that came ahead of its turn */
};

static struct http_client *client_of(const struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct http_client, exchange);
}

static void reset(struct http_client *client)
{
    text_free(&client->target);
    text_free(&client->fields);
    text_free(&client->headers);
    http_parser_init(&client->parser, HTTP_REQUEST);
    client->parser.data = client;
    client->exchange = (struct exchange){0};
    client->state = IN_HEAD;
    client->body_size = 0;
    client->in_value = client->keep_alive = false;
}

static void client_free(struct http_client *client)
{
    reset(client);
    text_free(&client->input);
    free(client);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    struct slice fields = text_slice(&client_of(exchange)->fields);

    for (const char *at = fields.data, *end = at + fields.size; at < end;) {
        const char *value = at + strlen(at) + 1;
        if (value < end && strcasecmp(at, name) == 0)
            return value;
        at = value < end ? value + strlen(value) + 1 : end;
    }
    return NULL;
}

static void add_decoded(struct text *text, const char *at, const char *end)
{
    for (; at < end; at++) {
        char byte = (char)(*at == '+' ? ' ' : *at);
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        text_add(text, &byte, 1);
    }
}

bool exchange_parameter(const struct exchange *exchange, const char *name, struct text *value)
{
    for (const char *at = exchange->query, *end; *at; at = end + (*end == '&')) {
        size_t size = strcspn(at, "=&");
        end = at + strcspn(at, "&");
        if (slice_equal((struct slice){at, size}, slice_of(name))) {
            add_decoded(value, at + size + (at[size] == '='), end);
            return true;
        }
    }
    return false;
}

enum admission exchange_check_password(struct exchange *exchange, struct slice password)
{
    return conduit_check_password(client_of(exchange)->conduit, password);
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    text_format(&client_of(exchange)->headers, "%s: %.*s\r\n", name, (int)strcspn(value, "\r\n"),
                value);
}

/* Short of memory it sends nothing, which the client cannot take for a whole answer. */
static void send_head(struct http_client *client, int status, struct slice body)
{
    struct text head = {0};

    text_format(&head, "HTTP/1.1 %d %s\r\n%s%s\r\n", status, http_status_str(status),
                text_slice(&client->headers).data, safety_headers);
    bool failed = head.failed || client->headers.failed;
    client->keep_alive &= !failed;
    conduit_send(client->conduit, failed ? slice_of("") : text_slice(&head));
    if (!failed)
        exchange_send(&client->exchange, body);
    text_free(&head);
}

void exchange_answer(struct exchange *exchange, int status, const char *type, struct slice body)
{
    struct http_client *client = client_of(exchange);

    if (status != HTTP_STATUS_NO_CONTENT) {
        exchange_add_header(exchange, "Content-Type", type);
        text_format(&client->headers, "Content-Length: %zu\r\n", body.size);
    }
    exchange_add_header(exchange, "Connection", client->keep_alive ? "keep-alive" : "close");
    send_head(client, status, body);
    if (body.size < HTTP_MAX_HEAD) /* so that nobody keeps a place by leaving /health unread */
        conduit_expect(client->conduit, IDLE_MS);
    client->state = ANSWERED;
}

void exchange_refuse(struct exchange *exchange, int status, const char *format, ...)
{
    char words[1024];
    struct text line = {0};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    text_add_printable(&line, slice_of(words));
    text_put(&line, "\n");
    exchange_answer(exchange, status, "text/plain; charset=utf-8", text_slice(&line));
    text_free(&line);
}

void exchange_begin(struct exchange *exchange, const char *type)
{
    struct http_client *client = client_of(exchange);

    client->keep_alive = false;
    text_free(&client->input);
    conduit_pause(client->conduit, false);
    exchange_add_header(exchange, "Content-Type", type);
    exchange_add_header(exchange, "Connection", "close");
    send_head(client, HTTP_STATUS_OK, slice_of(""));
    client->state = STREAMING;
    if (client->half_closed) /* nothing else would tell that it has left */
        conduit_expect(client->conduit, 0);
}

void exchange_send(struct exchange *exchange, struct slice bytes)
{
    struct http_client *client = client_of(exchange);

    if (client->parser.method != HTTP_HEAD)
        conduit_send(client->conduit, bytes);
}

size_t exchange_unsent(const struct exchange *exchange)
{
    return conduit_unsent(client_of(exchange)->conduit);
}

void exchange_finish(struct exchange *exchange)
{
    client_of(exchange)->state = ANSWERED;
    conduit_send(client_of(exchange)->conduit, slice_of("")); /* for the sake of on_drained */
}

void exchange_upgrade(struct exchange *exchange, bool trusted)
{
    struct http_client *client = client_of(exchange);

    client->keep_alive = true;
    client->trusted = trusted;
    conduit_expect(client->conduit, CONDUIT_GREETING_MS);
    send_head(client, HTTP_STATUS_SWITCHING_PROTOCOLS, slice_of(""));
    client->state = client->keep_alive ? UPGRADING : ANSWERED;
}

/* The parser's callbacks stop it by returning -1. */

static int gather(struct text *text, const char *bytes, size_t size)
{
    text_add(text, bytes, size);
    return text->failed || text_has_nul((struct slice){bytes, size}) ? -1 : 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t size)
{
    return gather(&((struct http_client *)parser->data)->target, bytes, size);
}

static void end_field(struct text *fields)
{
    while (fields->size > 0 && isblank((unsigned char)fields->data[fields->size - 1]))
        text_resize(fields, fields->size - 1);
    text_add(fields, "", 1);
}

static int on_field(struct http_client *client, bool is_value, const char *bytes, size_t size)
{
    if (client->state != IN_HEAD) /* a trailer */
        return 0;
    if (client->in_value != is_value)
        end_field(&client->fields);
    client->in_value = is_value;
    return gather(&client->fields, bytes, size);
}

static int on_name(http_parser *parser, const char *bytes, size_t size)
{
    return on_field(parser->data, false, bytes, size);
}

static int on_value(http_parser *parser, const char *bytes, size_t size)
{
    return on_field(parser->data, true, bytes, size);
}

static int refuse_body(struct http_client *client)
{
    exchange_refuse(&client->exchange, HTTP_STATUS_PAYLOAD_TOO_LARGE,
                    "a request's body may take %d bytes", HTTP_MAX_BODY);
    return -1;
}

static int on_head(http_parser *parser)
{
    struct http_client *client = parser->data;
    struct exchange *exchange = &client->exchange;

    end_field(&client->fields);
    if (client->fields.failed || client->target.size == 0 || client->target.data[0] != '/')
        return -1;
    exchange->method = http_method_str(parser->method == HTTP_HEAD ? HTTP_GET : parser->method);
    char *rest = client->target.data;
    exchange->path = strsep(&rest, "?");
    exchange->query = rest ? rest : "";
    client->state = IN_BODY;
    if (!routes_admit(client->gateway, exchange))
        return -1;
    if (parser->flags & F_CONTENTLENGTH && parser->content_length > HTTP_MAX_BODY)
        return refuse_body(client);
    if (exchange_header(exchange, "Expect"))
        conduit_send(client->conduit, slice_of("HTTP/1.1 100 Continue\r\n\r\n"));
    return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t size)
{
    struct http_client *client = parser->data;

    (void)bytes;
    client->body_size += size;
    return client->body_size > HTTP_MAX_BODY ? refuse_body(client) : 0;
}

static int on_request(http_parser *parser)
{
    struct http_client *client = parser->data;

    client->state = HANDLING;
    client->keep_alive = http_should_keep_alive(parser);
    http_parser_pause(parser, true);
    return 0;
}

/* Returns how many of the bytes belonged to this request. */
static size_t parse(struct http_client *client, struct slice bytes)
{
    static const http_parser_settings settings = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_request,
    };
    size_t used = http_parser_execute(&client->parser, &settings, bytes.data, bytes.size);
    enum http_errno error = HTTP_PARSER_ERRNO(&client->parser);

    if (client->state == HANDLING) {
        conduit_allow_silence(client->conduit, client->half_closed ? IDLE_MS : NEVER);
        routes_serve(client->gateway, &client->exchange);
    } else if (error == HPE_HEADER_OVERFLOW) {
        exchange_refuse(&client->exchange, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                        "a request's head may take %d bytes", HTTP_MAX_HEAD);
    } else if (error && client->state != ANSWERED) {
        exchange_refuse(&client->exchange, HTTP_STATUS_BAD_REQUEST, "the request is malformed: %s",
                        http_errno_description(error));
    }
    return used;
}

static void on_end(void *owner)
{
    struct http_client *client = owner;
    struct exchange *exchange = &client->exchange;

    if ((client->state == HANDLING || client->state == STREAMING) && exchange->on_gone)
        exchange->on_gone(exchange->arg);
    conduit_close(client->conduit);
    client_free(client);
}

/* The requests that have come whole are still answered. */
static void on_half_close(void *owner)
{
    struct http_client *client = owner;

    client->half_closed = true;
    if (client->state == HANDLING)
        conduit_allow_silence(client->conduit, IDLE_MS);
    else if (client->state != ANSWERED)
        on_end(client);
}

/* Reading goes on meanwhile, since that is how a client is seen to leave. */
static void on_bytes(void *owner, struct slice bytes)
{
    struct http_client *client = owner;
    size_t used = client->state <= IN_BODY && bytes.size > 0 ? parse(client, bytes) : 0;

    if (client->keep_alive && used < bytes.size)
        text_add(&client->input, bytes.data + used, bytes.size - used);
    if (client->input.failed || (client->half_closed && client->state <= IN_BODY))
        on_end(client);
    else
        conduit_pause(client->conduit, client->input.size > HTTP_MAX_HEAD);
}

static void await_request(struct http_client *client)
{
    struct text input = client->input;

    client->input = (struct text){0};
    reset(client);
    conduit_expect(client->conduit, IDLE_MS);
    on_bytes(client, text_slice(&input));
    text_free(&input);
}

static void hand_over(struct http_client *client)
{
    if (client->half_closed || !conduit_upgrade(client->conduit, client->trusted)) {
        on_end(client);
        return;
    }
    conduit_pause(client->conduit, false);
    stomp_accept(client->gateway, client->conduit);
    conduit_replay(client->conduit, text_slice(&client->input));
    client_free(client);
}

static void on_drained(void *owner)
{
    struct http_client *client = owner;

    if (client->state == STREAMING && client->exchange.on_drained)
        client->exchange.on_drained(client->exchange.arg);
    else if (client->state == UPGRADING)
        hand_over(client);
    else if (client->state == ANSWERED)
        client->keep_alive ? await_request(client) : on_end(client);
}

void http_accept(struct gateway *gateway, struct conduit *conduit)
{
    static const struct conduit_events events = {on_bytes, on_drained, on_end,
                                                 .on_half_close = on_half_close};
    struct http_client *client = malloc(sizeof *client);

    if (!client) {
        conduit_close(conduit);
        return;
    }
    *client = (struct http_client){.gateway = gateway, .conduit = conduit};
    http_parser_set_max_header_size(HTTP_MAX_HEAD);
    reset(client);
    conduit_own(conduit, &events, client);
}
