/* A STOMP client. The frames must also read the same however their bytes are cut. */
#include "runtime/program/gateway/stomp_frame.h"
#include "tests/fuzz/visit.h"

/* Describes the frames, as read from pieces of this size. */
static struct text read_frames(struct slice input, size_t piece_bytes)
{
    struct frame_reader reader = {0};
    const struct stomp_frame *frame = &reader.frame;
    enum frame_outcome outcome = FRAME_PARTIAL;
    struct text found = {0};

    for (size_t at = 0; outcome != FRAME_BAD && at < input.size; at += piece_bytes) {
        frame_feed(&reader, (struct slice){input.data + at, MIN(piece_bytes, input.size - at)});
        while ((outcome = frame_read(&reader)) == FRAME_WHOLE) {
            text_format(&found, "%d %zu %zu", frame->command, frame->headers.size,
                        frame->body.size);
            text_add(&found, frame->headers.data, frame->headers.size);
            text_add(&found, frame->body.data, frame->body.size);
            frame_pass(&reader);
            reader.version = STOMP_1_0 + input.size % 3;
        }
    }
    frame_reader_free(&reader);
    return found;
}

void fuzz_try(struct slice input)
{
    struct text whole = read_frames(input, input.size), cut = read_frames(input, 3);

    must(slice_equal(text_slice(&whole), text_slice(&cut)));
    text_free(&whole);
    text_free(&cut);
    visit(stomp_accept, input);
}

#define CONNECT "CONNECT\naccept-version:1.2\nclient-id:c\n\n\0"

void fuzz_sow(void)
{
    sow_text(CONNECT "SEND\ndestination:/queue/q\npriority:9\ntype:t\ncorrelation-id:c\n"
                     "reply-to:/temp-queue/r\nexpires:1800000000000\nAMQ_SCHEDULED_DELAY:5\n"
                     "a\\c:b\\n\ncontent-length:3\nreceipt:1\n\na\0b\0"
                     "SUBSCRIBE\nid:1\ndestination:/queue/q\n\n\0" VISIT_WAIT
                     "DISCONNECT\nreceipt:2\n\n\0");
    sow_text(CONNECT
             "SUBSCRIBE\nid:1\ndestination:q\nack:client-individual\n\n\0" VISIT_WAIT
             "NACK\nid:" VISIT_ACK "\n\n\0" VISIT_WAIT VISIT_WAIT VISIT_WAIT
             "BEGIN\ntransaction:t\n\n\0ACK\ntransaction:t\nid:" VISIT_ACK "\n\n\0"
             "SEND\ndestination:q\ntransaction:t\n\nx\0COMMIT\ntransaction:t\n\n\0" VISIT_WAIT
             "BEGIN\ntransaction:u\n\n\0ABORT\ntransaction:u\n\n\0UNSUBSCRIBE\nid:1\n\n\0");
    sow_text(CONNECT "SUBSCRIBE\nid:1\ndestination:/topic/a.*\nselector:n > 1\n\n\0"
                     "SUBSCRIBE\nid:2\ndestination:/topic/a.>\nactivemq.subscriptionName:d\n"
                     "ack:client\nactivemq.prefetchSize:2\n\n\0"
                     "SEND\ndestination:/topic/a.b\nn:2\npersistent:false\n\nx\0" VISIT_WAIT
                     "ACK\nid:" VISIT_ACK "\n\n\0"
                     "UNSUBSCRIBE\nid:2\nactivemq.subscriptionName:d\n\n\0");
    sow_text(VISIT_LOCKED
             "STOMP\r\naccept-version:1.0, 1.1\r\nheart-beat:900,900\r\npasscode:pw\r\n"
             "\r\n\0\nSUBSCRIBE\nid:1\ndestination:/temp-topic/t\nack:client\n\n\0"
             "SEND\ndestination:/temp-topic/t\n\n\0" VISIT_WAIT
             "ACK\nsubscription:1\nmessage-id:" VISIT_MESSAGE_ID "\n\n\0");
    sow_text("CONNECT\n\n\0SUBSCRIBE\ndestination: /queue/q \n\n\0" VISIT_WAIT
             "UNSUBSCRIBE\ndestination:/queue/q\n\n\0");
    sow_words(VISIT_WAIT " \r\n \\r \\\\ /remote-temp-queue/ /remote-temp-topic/ /queue/DLQ.q "
                         "receipt:r\n transaction:t\n activemq.noLocal:true\n browser:true\n "
                         "amq-msg-type:bytes\n content-type:application/octet-stream\n expires:1\n "
                         "content-length:0\n JMSType: JMSXGroupID: activemq.exclusive:true\n");
}
