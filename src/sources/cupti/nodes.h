/* Instantiating a graph clones its nodes, and replayed work names the clone. This remembers the
 * captured node behind each, for the latest 100,000 or so. */
#ifndef OPG_SOURCES_CUPTI_NODES_H
#define OPG_SOURCES_CUPTI_NODES_H

#include <stdint.h>

void opg_node_cloned(uint64_t clone, uint64_t original);
/* The node itself if it is no known clone. */
uint64_t opg_node_original(uint64_t node);

#endif
