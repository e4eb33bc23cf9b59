#include "tests/fuzz/fuzz.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/support/json.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static FILE *dictionary;

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void sow(struct slice seed)
{
    static int count;
    char name[32];

    snprintf(name, sizeof name, "seed-%03d", count++);
    FILE *file = fopen(name, "w");
    must(file && fwrite(seed.data, 1, seed.size, file) == seed.size && fclose(file) == 0);
}

void sow_json(const char *text)
{
    struct buffer packed = {0};

    json_pack_text(&packed, "%s", text);
    sow(buffer_slice(&packed));
    buffer_free(&packed);
}

void sow_words(const char *words)
{
    for (struct slice rest = slice_of(words), word; next_piece(&rest, ' ', &word);) {
        fputc('"', dictionary);
        for (size_t i = 0; i < word.size; i++)
            fprintf(dictionary, "\\x%02x", (uint8_t)word.data[i]);
        fputs("\"\n", dictionary);
    }
}

struct slice exact_copy(struct slice bytes)
{
    char *block = malloc(MAX(bytes.size, 1));

    must(block);
    return slice_copy(block, bytes);
}

void exact_free(struct slice copy)
{
    free((char *)copy.data);
}

bool next_piece(struct slice *rest, char mark, struct slice *piece)
{
    if (rest->size == 0)
        return false;
    const char *end = memchr(rest->data, mark, rest->size);
    *piece = (struct slice){rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t used = piece->size + (end != NULL);
    *rest = (struct slice){rest->data + used, rest->size - used};
    return true;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *folder = getenv("MUSTER_SOW");

    (void)argc, (void)argv;
    setlocale(LC_CTYPE, "C.UTF-8"); /* these two as in the program */
    signal(SIGPIPE, SIG_IGN);
    setenv("CMOCKA_TEST_ABORT", "1", true);
    unsetenv("MUSTER_KEY_FILE");
    if (!folder)
        return 0;
    must(chdir(folder) == 0 && (dictionary = fopen("dictionary", "w")));
    sow_words("\xc3\xa9 \xf0\x9f\x98\x80 \xc2\x85 9223372036854775807");
    fuzz_sow();
    exit(fclose(dictionary) != 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_try((struct slice){(const char *)data, size});
    return 0;
}
