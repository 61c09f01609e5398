// Hashes what a query tree or a function means, not how this server happens to store it.
#pragma once

#include "pg/nodes.hpp"

namespace livemv {

// The common nodes hash alike on every server version, and whatever OIDs users' functions,
// operators and collations have. The rest hash by their stored form, which an upgrade changes.
class TreeHash {
 public:
  // Types and relations keep their OIDs through a rename and pg_upgrade, and their names through a
  // dump.
  enum class Identity { oid, name };

  explicit TreeHash(Identity identity = Identity::oid) : identity_(identity) {}

  void add(uint64 number) {
    value_ =
        hash_combine64(value_, hash_bytes_extended(reinterpret_cast<const unsigned char*>(&number),
                                                   sizeof(number), value_));
  }
  void add_text(const char* text);  // or null
  void add_type(Oid type);
  void add_tree(const void* tree);
  // A user's function by its body and attributes, and an aggregate by its support functions too.
  void add_function(Oid function);

  uint64 value() const { return value_; }

 private:
  template <class... Numbers>
  void add_node(const char* kind, Numbers... numbers) {
    add_text(kind);
    (add(static_cast<uint64>(numbers)), ...);
  }
  void add_operator(Oid op);
  void add_collation(Oid collation);
  void add_clauses(const List* clauses);
  void add_constant(const Const* constant);
  void add_aggregate(Oid aggregate);
  void add_entry(const RangeTblEntry* entry);
  void add_query(const Query* query);
  bool add_call(const Node* node);
  bool add_expression(const Node* node);
  bool add_structure(const Node* node);

  Identity identity_;
  uint64 value_ = 0;
  List* functions_ = NIL;  // those already hashed, which may call themselves
};

}  // namespace livemv
