// Runs one embedded Debezium connector for each file of properties, and prints every event as Kafka Connect would
// send it: a line with the connector's name, the form, and the JSON, separated by tabs.
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import io.debezium.transforms.ExtractNewRecordState;
import java.io.FileReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

public class Capture {
  static JsonConverter converter(boolean withSchemas) {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", withSchemas), false);
    return converter;
  }

  static void print(String name, String form, JsonConverter converter, SourceRecord record) {
    if (record == null) return;
    byte[] json = converter.fromConnectData(record.topic(), record.valueSchema(), record.value());
    System.out.println(name + "\t" + form + "\t" + (json == null ? "null" : new String(json, StandardCharsets.UTF_8)));
  }

  public static void main(String[] files) throws Exception {
    for (String file : files) {
      var properties = new Properties();
      properties.load(new FileReader(file));
      String name = properties.getProperty("name");
      JsonConverter described = converter(true), bare = converter(false);
      var flatten = new ExtractNewRecordState<SourceRecord>();
      flatten.configure(Map.of("delete.tombstone.handling.mode", "rewrite"));
      var engine = DebeziumEngine.create(Connect.class)
          .using(properties)
          .using((success, message, error) -> {
            System.err.println(message);
            if (error != null) error.printStackTrace();
            Runtime.getRuntime().halt(1);
          })
          .notifying((events, committer) -> {
            for (var event : events) {
              SourceRecord record = event.value();
              print(name, "bare envelope", bare, record);
              if (properties.containsKey("only.bare")) continue;
              SourceRecord flat = flatten.apply(record);
              print(name, "envelope", described, record);
              print(name, "flat", described, flat);
              print(name, "bare flat", bare, flat);
            }
            committer.markBatchFinished();
          })
          .build();
      new Thread(engine).start();
    }
  }
}
