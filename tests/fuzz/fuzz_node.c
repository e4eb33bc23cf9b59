/* Clients' frames into a node. It must go on serving, and its log must give its state back. */
#include "tests/fuzz/conversation.h"

void fuzz_try(struct slice input)
{
    struct rig rig;

    conversation_init_rig(&rig);
    must(rig_start(&rig) == MUSTER_OK);
    converse(&rig, input);
    conversation_check_recovery(&rig);
    rig_free(&rig);
}

void fuzz_sow(void)
{
    for (const char *const *script = conversations; *script; script++)
        sow_json(*script);
    sow_text("\xce\0\0\0\x05\x94\0\0\0\x01\xce\0\0\0\x03\x93\x10\x01");
    sow_conversation_words();
}
