/* An HTTP client: the console and its parameters, the monitor, and WebSocket with STOMP in it. */
#include "runtime/program/gateway/routes.h"
#include "tests/fuzz/visit.h"

void fuzz_try(struct slice input)
{
    visit(http_accept, input);
}

#define END " HTTP/1.1\r\n\r\n"
#define UPGRADE                                                                                    \
    "GET /ws HTTP/1.1\r\nHost: [::1]:80\r\nOrigin: http://[::1]:80\r\nUpgrade: websocket\r\n"      \
    "Connection: keep-alive, Upgrade\r\nSec-WebSocket-Version: 13\r\n"                             \
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: x, v12.stomp\r\n\r\n"
#define MASK "\0\0\0\0"

void fuzz_sow(void)
{
    sow_text("GET /health" END "HEAD /icon.svg" END
             "GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n");
    sow_text("GET /api/tuples?template=job+_+k=%3Afloat&where=k>1&space=default" END
             "GET /api/count?template='a+b'" END "GET /api/dead?after=1-2" END);
    sow_text("GET /api/status" END "GET /api/spaces?filter=d" END "GET /api/destinations" END
             "GET /api/clients" END "GET /api/messages?queue=q&where=n" END);
    sow_text("GET /api/tail?topic=a.*&where=n" END VISIT_WAIT "x");
    sow_text("POST /api/retry?only=1-2 HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: "
             "2\r\n\r\n" VISIT_WAIT "{}POST /api/send-back?queue=DLQ.q HTTP/1.1\r\n"
             "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nA: b\r\n\r\n");
    sow_text(VISIT_LOCKED
             "GET /api/count HTTP/1.1\r\nAuthorization: Basic dTpwdw==\r\n\r\n"
             "GET /x HTTP/1.1\r\nAuthorization: Bearer pw\r\nSec-Fetch-Site: same-site\r\n"
             "Sec-Fetch-Dest: document\r\n\r\n");
    sow_text(UPGRADE "\x01\x84" MASK "CONN\x89\x81" MASK "p\x80\x86" MASK "ECT\n\n\0" VISIT_WAIT
                     "\x82\x9a" MASK "SUBSCRIBE\ndestination:q\n\n\0" VISIT_WAIT "\x88\x80" MASK);
    sow_words(VISIT_WAIT " \r\n %00 %ff %22 %5C &after= &only= &subscription= &filter= &space= "
                         "Connection:close\r\n Origin: Host: cross-site https:// OPTIONS");
}
