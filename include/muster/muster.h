/* Muster: processes coordinate without knowing each other. This header brings in all the rest. */
#ifndef MUSTER_MUSTER_H
#define MUSTER_MUSTER_H

#include "muster/backup.h"
#include "muster/common.h"
#include "muster/destination.h"
#include "muster/future.h"
#include "muster/group.h"
#include "muster/key.h"
#include "muster/lease.h"
#include "muster/listen.h"
#include "muster/message.h"
#include "muster/node.h"
#include "muster/receive.h"
#include "muster/send.h"
#include "muster/space.h"
#include "muster/template.h"
#include "muster/transaction.h"
#include "muster/tuple.h"
#include "muster/value.h"
#include "muster/watch.h"

#endif
