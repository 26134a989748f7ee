import java.util.List;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import redis.clients.jedis.AbstractPipeline;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.commands.JedisCommands;
import redis.clients.jedis.exceptions.JedisDataException;

/** Prints what the plain and the pooled client of Jedis read from HOST PORT, with default options. */
public class Read {
  public static void main(String[] args) {
    int port = Integer.parseInt(args[1]);
    try (Jedis plain = new Jedis(args[0], port);
        RedisClient pooled = RedisClient.create(args[0], port)) {
      for (String key : List.of("k1", "absent")) {
        read(plain, key);
        read(pooled, key);
      }
      try (AbstractPipeline pipeline = pooled.pipelined()) {
        var values = pipeline.mget("k1", "none", "k2");
        var type = pipeline.type("k1");
        pipeline.sync();
        System.out.println(values.get() + " " + type.get());
      }
    }
  }

  static void read(JedisCommands client, String key) {
    show(() -> client.get(key));
    show(() -> client.mget(key, "k2", "none"));
    show(() -> client.exists(key));
    show(() -> client.ttl(key));
    show(() -> client.type(key));
    show(() -> client.hmget(key, "a", "c"));
    show(() -> new TreeMap<>(client.hgetAll(key)));
    show(() -> new TreeSet<>(client.smembers(key)));
    show(() -> client.lrange(key, 0, -1));
    show(() -> client.zrangeWithScores(key, 0, -1));
    show(() -> client.zscore(key, "a"));
    show(() -> client.hscan(key, "0").getResult());
    show(() -> client.zscan(key, "0").getResult());
  }

  static void show(Supplier<Object> read) {
    try {
      System.out.println(read.get());
    } catch (JedisDataException refusal) {
      System.out.println(refusal.getMessage());
    }
  }
}
